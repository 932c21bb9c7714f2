"""The report of a study: its tables, plots, HTML pages and terminal summary."""
