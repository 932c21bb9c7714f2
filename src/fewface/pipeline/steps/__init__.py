"""One module a rule. Each has ``run(job, out)``, which writes its files into the folder ``out``."""
