"""Score-level fusion of several methods, its *members*. docs/fusion.md describes the rule step by step."""
