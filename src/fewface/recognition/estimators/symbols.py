"""The papers' symbols for hyperparameters, so that an error can lead from a symbol to its parameter."""

import re
import unicodedata
from collections.abc import Collection

# Each symbol's spellings, and the parameters that it stands for in one estimator or another.
_SYMBOLS = {
    "λ": ("λ|lambda|lamda|lambd|lmbda|lmbd|lam", ("ridge", "likeness")),
    "σ": ("σ|sigma|sig", ("locality",)),
    "ρ₀": ("(ρ|rho|ro)(0|zero)?|[pr]0", ("threshold",)),
    "K": ("k", ("n_clusters",)),
}


def symbol_hint(name: str, parameters: Collection[str]) -> str | None:
    """Return a sentence that names the parameter for which `name` is the papers' symbol, if there is one.

    >>> symbol_hint("cnr__Sigma", ["cnr__ridge", "cnr__locality"])
    "Did you mean 'cnr__locality'? That is the paper's σ."
    """
    step, separator, last = name.rpartition("__")
    spelling = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", last).casefold())
    for symbol, (spellings, candidates) in _SYMBOLS.items():
        for candidate in candidates:
            parameter = f"{step}{separator}{candidate}"
            if parameter in parameters and re.fullmatch(spellings, spelling):
                return f"Did you mean {parameter!r}? That is the paper's {symbol}."
    return None
