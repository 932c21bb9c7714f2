"""Running code in a subprocess with a limit on its memory."""

import subprocess
import sys

import pytest

_SCRIPT = """
import resource, sys, psutil
from pathlib import Path
from fewface.errors import InputError
{imports}
limit = psutil.Process().memory_info().vms + {megabytes} * 10**6
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for path in map(Path, sys.argv[1:]):
    try:
        print({expression})
    except InputError as error:
        print(str(error).splitlines()[0])
"""


def capped(imports, expression, paths, megabytes):
    """Evaluate `expression` for each `path`, with `megabytes` of memory beyond what `imports` take.

    Return a line for each path: the expression's value, or the first line of its `InputError`.
    """
    pytest.importorskip("resource")
    script = _SCRIPT.format(imports=imports, expression=expression, megabytes=megabytes)
    return subprocess.check_output([sys.executable, "-c", script, *map(str, paths)], text=True).splitlines()
