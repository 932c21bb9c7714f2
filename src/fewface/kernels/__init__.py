"""Support for the Numba kernels: compilation, caching, threads and SIMD operations."""
