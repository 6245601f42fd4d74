"""Emulate traces from factors.

`beats` finds the normal traces, and `alignment` and `reduction` turn each into a few scores. A
`committee` of `networks` learns those by `descent`, and `bands` calibrates its errors. `emulator`
joins them, and `trace_scores` and `sobol` describe the result.
"""
