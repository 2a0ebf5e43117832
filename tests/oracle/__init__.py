"""Runs a Tintype pipeline through Halide, as an independent judge of what it should compute.

It shares no code with the compiler. It judges results, not diagnostics: it accepts some programs that the language
refuses. Its arithmetic is Halide's, so it is no judge of totals and indices that overflow, of NaN, or of chains of
`f16` operations. The cases on those are in tests/numbers.

    lexer, tree, parser   text to a syntax tree
    values, functions     operators and built-in functions, on Halide expressions
    funcs                 Funcs, ranges, reductions and boundary conditions
    translate             a syntax tree to a Halide pipeline
    schedule              a schedule block to Halide's directives
    run                   realising a pipeline, and lowering its schedule
"""

from .errors import OracleError, Unsupported
from .run import lower_for_gpu, parse_scalar, realize

__all__ = ["OracleError", "Unsupported", "lower_for_gpu", "parse_scalar", "realize"]
