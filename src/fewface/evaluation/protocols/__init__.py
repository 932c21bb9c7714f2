"""Protocols: who is enrolled, and which photos are probes. Each protocol has a module of its own."""
