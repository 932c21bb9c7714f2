"""Face detection and alignment. Each built-in detector is one module of `builtin`."""
