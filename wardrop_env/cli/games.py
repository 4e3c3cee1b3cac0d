"""`wardrop games` and `wardrop solve`."""

from typing import Annotated, Any

import typer

from wardrop_env.cli import options, output


def games(json: options.Json = False) -> None:
    """List the games that have a name."""
    from wardrop_env.games import catalogue, loading

    rows = [
        {
            "name": name,
            "source": "built in",
            "about": (build.__doc__ or "").splitlines()[0].rstrip("."),
        }
        for name, build in loading.BUILT_IN.items()
    ]
    rows += [
        {"name": name, "source": "download", "about": entry["about"]}
        for name, entry in catalogue.entries().items()
    ]
    output.show_json(rows) if json else output.show(rows)


def solve(
    game: options.GameName,
    trips: options.Trips = None,
    gap: Annotated[float, typer.Option(help="The gap that the solves must certify.")] = 1e-12,
    json: options.Json = False,
    csv: options.Csv = None,
    figure: options.Figure = None,
) -> None:
    """Compute the equilibrium, the social optimum and the price of anarchy."""
    from wardrop_env.games import price_of_anarchy

    loaded = options.load_game(game, trips)
    solves = {"equilibrium": loaded.equilibrium(gap)}
    try:
        solves["social_optimum"], anarchy = (
            loaded.social_optimum(gap),
            price_of_anarchy(loaded, gap),
        )
    except ValueError as error:
        typer.echo(f"note: {error}", err=True)
        anarchy = None
    scores: dict[str, Any] = {
        kind: {"potential": s.potential, "total_cost": s.total_cost, "gap": s.gap}
        for kind, s in solves.items()
    }
    sizes = {"nodes": len(loaded.nodes), "edges": len(loaded.edges), "pairs": len(loaded.pairs)}
    if json:
        output.show_json({"game": loaded.name, **sizes, **scores, "price_of_anarchy": anarchy})
    else:
        rows = [{"": k.replace("_", " "), **s, "gap": f"{s['gap']:.1e}"} for k, s in scores.items()]
        counted = ", ".join(f"{count:,} {name}" for name, count in sizes.items())
        output.show(rows, f"{loaded.name}: {counted}", digits=12)
        if anarchy:
            typer.echo(f"price of anarchy: {anarchy:.6f}")
    if csv:
        import pandas as pd

        from wardrop_env.base.tables import write_csv

        frame = pd.DataFrame(loaded.edges, columns=["tail", "head"])
        for kind, solution in solves.items():
            frame[f"{kind}_flow"], frame[f"{kind}_cost"] = solution.edge_flows, solution.edge_costs
        write_csv(frame, csv)
    if figure:
        from wardrop_env import plots

        page, axes = plots.new_axes(len(solves), size=(6, 5.5))
        for ax, (kind, solution) in zip(axes, solves.items(), strict=True):
            plots.draw(loaded, solution.edge_flows, ax)
            ax.set_title(f"{kind.replace('_', ' ')}: total cost {solution.total_cost:,.7g}")
        plots.save(page, figure)
