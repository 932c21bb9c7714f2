"""The operations on wide vectors, compiled for processors with and without wide instructions."""

import os
import subprocess
import sys

import pytest
from llvmlite import binding as llvm
from llvmlite import ir

from fewface.kernels.simd import _emit_add_dot_quads

SCRIPT = """
import numba, numpy as np
from fewface.kernels.simd import add_dot_quads, dot_pairs, lanes_above, load_wide, splat_wide, store

@numba.njit
def compute(a, b, quads, pairs):
    store(quads, 0, add_dot_quads(splat_wide(7), load_wide(a, 0), load_wide(b, 0)))
    store(pairs, 0, dot_pairs(load_wide(a, 0), load_wide(b, 0)))
    return lanes_above(load_wide(a, 0), load_wide(b, 0))

rng = np.random.default_rng(0)
random = [(rng.integers(0, 128, 64), rng.integers(-128, 128, 64)) for _ in range(200)]
for a, b in [*random, *((np.full(64, 127), np.full(64, extreme)) for extreme in (-128, 127))]:
    packed_a, packed_b = a.astype(np.int8).view(np.int32), b.astype(np.int8).view(np.int32)
    quads, pairs = np.empty((2, 16), np.int32)
    bits = compute(packed_a, packed_b, quads, pairs)
    assert np.array_equal(quads, 7 + (a * b).reshape(16, 4).sum(axis=1))
    products = packed_a.view(np.int16).astype(int) * packed_b.view(np.int16)
    assert np.array_equal(pairs, products.reshape(16, 2).sum(axis=1))
    assert bits == (packed_a > packed_b) @ 2 ** np.arange(16)
"""
TARGETS = {
    "host": {},
    "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"},
}


@pytest.mark.parametrize("target", TARGETS)
def test_wide_operations_agree_with_numpy(target):
    if target == "avx2" and not llvm.get_host_cpu_features().get("avx2"):
        pytest.skip("needs a processor with AVX2")
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | TARGETS[target], check=True)


@pytest.mark.parametrize(("features", "n_sdot"), [("+neon", 0), ("+neon,+dotprod", 4)])
def test_the_dot_product_of_quads_compiles_for_arm(features, n_sdot):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple("aarch64-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip("needs an llvmlite that can compile for Arm")
    module, wide = ir.Module(), ir.VectorType(ir.IntType(32), 16)
    function = ir.Function(module, ir.FunctionType(wide, [wide] * 3), "add_dot_quads")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(_emit_add_dot_quads(builder, features.split(","), *function.args))
    assembly = target.create_target_machine(features=features).emit_assembly(llvm.parse_assembly(str(module)))
    assert assembly.count("sdot") == n_sdot
