"""Finding out what a user's own code depends on, so that its cached results are never stale.

While the code runs, `recorder` notes the files, folders and environment variables that it reads, as a
compiler's dependency file does. A *trace* is a folder of such records, and its name is part of the key of
every result that the code gives. The planner reuses a trace while all its `dependencies` are unchanged.
"""
