"""The sections of a report, one function per file. `fewface.reporting.section_registry` finds them."""
