"""A real `wardrop play` server on loopback."""

import secrets
import subprocess
import sys

import httpx
from support import free_port


class Server:
    def __init__(self, folder, *options):
        self.folder, self.process = folder, None
        self.command = [
            sys.executable,
            "-m",
            "wardrop_env",
            "play",
            *options,
            "--port",
            str(free_port()),
        ]

    def start(self):
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, stdout=subprocess.PIPE, text=True
        )
        _, self.host_link, self.join_link = (
            self.process.stdout.readline().split()[-1] for _ in range(3)
        )
        self.address, self.host = self.host_link.split("/host#")
        self.invitation = self.join_link.partition("#join=")[2]
        self.client = httpx.Client(base_url=self.address, trust_env=False, timeout=120)
        return self

    def kill(self):
        self.client.close()
        with self.process:
            self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()

    def ask(self, path, token, body=None, **options):
        method = "POST" if body is not None or "content" in options else "GET"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return self.client.request(method, f"/api/{path}", json=body, headers=headers, **options)

    def join(self, name):
        return self.ask(
            "join", self.invitation, {"name": name, "nonce": secrets.token_hex(16)}
        ).json()["token"]

    def order(self, action, **more):
        return self.ask("host", self.host, {"action": action, **more})

    def move(self, token, t, split):
        return self.ask("move", token, {"round": t, "split": split}).status_code
