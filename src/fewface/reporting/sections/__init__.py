"""The sections of a report: one function in one file each. See `fewface.reporting.section_registry`."""
