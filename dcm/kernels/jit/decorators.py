"""The decorators with which all kernels are written.

    kernel            A compiled function that Python or another kernel calls. It is cached on disk. It fills its
                      caller's arrays and returns none, since the short cut counts no references to arrays.
    unrolled_kernel   A kernel that gains enough from LLVM's unrolling and vectorising to pay for slower compiling.
    step              A function that only kernels and other steps call.
    inlined_step      A step that does so little that the cost of passing its arguments would show.
    empty, zeros      Work space, as from NumPy. Ask for it in the kernel itself, outside any loop.

Plain numba is the reference implementation of these. The short cut compiles sooner, and takes its place only where
`settings` allows that. Neither uses fastmath: sums run in the order written and fused operations are explicit, so that
both give the same results, whatever the width of the CPU's vectors.
"""

from dcm.kernels.jit.settings import SHORTCUT_IS_ALLOWED

if SHORTCUT_IS_ALLOWED:
    from dcm.kernels.jit.shortcut.lowering import array_field
    from dcm.kernels.jit.shortcut.pipeline import inlined_step, kernel, step, unrolled_kernel
    from dcm.kernels.jit.shortcut.scratch import empty, zeros
else:
    from dcm.kernels.jit.plain import array_field, empty, inlined_step, kernel, step, unrolled_kernel, zeros

__all__ = ["array_field", "empty", "inlined_step", "kernel", "step", "unrolled_kernel", "zeros"]
