"""The workflow behind the Snakefile: planning jobs, running and caching them, and publishing the results."""
