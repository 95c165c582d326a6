"""The solutions of Xθ = y that training is compared with. They are solved directly, on the CPU."""

from typing import Any

import numpy as np

from biaslab._numeric import finite_floats

__all__ = ["entropy_minimiser", "l1_interpolator", "l2_interpolator"]

_NO_SOLUTION = "No θ satisfies Xθ = y. Use no more rows than columns, or labels without noise."


def l2_interpolator(x: Any, y: Any) -> np.ndarray:
    """The θ of least Euclidean norm with `x` @ θ = `y`: where the kernel regime ends.

    >>> l2_interpolator([[1, 2]], [5]).round(6).tolist()
    [1.0, 2.0]
    """
    rows, targets = _orthonormal_constraints(x, y)
    return rows.T @ targets


def l1_interpolator(x: Any, y: Any) -> np.ndarray:
    """The θ of least l1 norm with `x` @ θ = `y`, or basis pursuit: where the rich regime ends."""
    from scipy.optimize import linprog

    rows, targets = _orthonormal_constraints(x, y)
    size = abs(targets).max(initial=0) or 1  # The solver's tolerances are absolute.
    parts = linprog(np.ones(2 * rows.shape[1]), A_eq=np.c_[rows, -rows], b_eq=targets / size).x
    return size * np.subtract(*parts.reshape(2, -1))


def entropy_minimiser(x: Any, y: Any, scale: Any, offset: Any = 0.0) -> np.ndarray:
    """The θ with `x` @ θ = `y` that minimises Q(θ) − θ·offset: where gradient flow ends.

    Q(θ) = ¼ Σ [θ asinh(θ/2ξ) − √(4ξ² + θ²) + 2ξ] is the hyperbolic entropy. The `scale` ξ and the
    `offset` R are numbers or vectors. Lyu et al. print + θ·R, which does not match training.
    The solution is θ = 2ξ sinh(Xᵀν + 4R), and damped Newton finds ν on the convex dual.
    """
    rows, targets = _orthonormal_constraints(x, y)
    scale = np.broadcast_to(finite_floats(scale, "scale"), rows.shape[1])
    if not (scale > 0).all():
        raise ValueError("scale must be above 0.")
    angles = np.broadcast_to(4 * finite_floats(offset, "offset"), rows.shape[1])
    angles = angles - rows.T @ (rows @ angles)  # ν absorbs this part.
    for _ in range(2000):
        theta, curvature = 2 * scale * np.sinh(angles), 2 * scale * np.cosh(angles)
        errors = rows @ theta - targets
        if np.linalg.norm(errors) <= 1e-13 * np.linalg.norm(theta):
            return theta
        hessian = (rows * curvature) @ rows.T
        hessian += 1e-15 * np.trace(hessian) * np.eye(len(rows))
        move = -np.linalg.solve(hessian, errors) @ rows
        # Over a move of at most 1, the curvature changes by at most e, so the dual must fall.
        angles = angles + move / max(1, abs(move).max())
    raise ArithmeticError(
        "Newton's method did not converge, as when the scales span too many orders of magnitude."
    )


def _orthonormal_constraints(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The same solution set, described by orthonormal rows."""
    x = finite_floats(x, "x", (None, None))
    y = finite_floats(y, "y", (len(x),))
    left, values, rows = np.linalg.svd(x, full_matrices=False)
    kept = values > 1e-12 * values[0]
    targets = y @ left[:, kept] / values[kept]
    if np.linalg.norm(x @ (targets @ rows[kept]) - y) > 1e-6 * np.linalg.norm(y):
        raise ValueError(_NO_SOLUTION)
    return rows[kept], targets
