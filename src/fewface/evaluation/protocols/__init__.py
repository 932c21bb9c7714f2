"""Protocols: who is enrolled, and which photos are probes. One file a protocol."""
