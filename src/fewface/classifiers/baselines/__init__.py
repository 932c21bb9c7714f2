"""The standard methods that CNR is compared with."""
