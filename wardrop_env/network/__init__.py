"""The directed network and its paths, with nodes, edges and pairs as plain indices."""
