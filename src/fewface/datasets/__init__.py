"""Finding, listing and reading datasets: the built-in benchmark sets, and users' own photos and files."""
