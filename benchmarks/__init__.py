"""Measurements of fewface's speed, memory use and error rates, for the tables in the docs.

``python -m benchmarks`` measures speed and memory, and updates docs/performance.md. The modules `strangers`,
`label_errors`, `face_detection` and `impostor_scores` measure error rates, and are run separately.
"""
