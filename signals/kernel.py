"""Features on which a linear model acts as one with a Gaussian kernel (Nyström's method)."""

import numpy as np
from scipy.linalg import cholesky, lapack

MOST_LANDMARKS = 4096  # Keeps time and memory linear in the items.
JITTER = 1e-4  # Added to the diagonal, which copies of a text would leave singular.


def landmarks_among(rows: np.ndarray) -> np.ndarray:
    """Evenly spaced rows, in float16, since a saved model holds them."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_LANDMARKS)).astype(int)].astype(np.float16)


def similarities(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """``exp(−‖row − landmark‖² / 2)``, as (rows, landmarks)."""
    landmarks = landmarks.astype(rows.dtype)
    exponents = rows @ landmarks.T
    exponents -= np.einsum("ij,ij->i", rows, rows)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", landmarks, landmarks) / 2
    return np.exp(exponents, out=exponents)


def whitening(landmarks: np.ndarray) -> np.ndarray:
    """Maps :func:`similarities` to features, of which two rows' product is near their own similarity."""
    among = similarities(landmarks.astype(float), landmarks)  # In float32, rounding can outweigh the jitter.
    among[np.diag_indices_from(among)] += JITTER
    return lapack.dtrtri(cholesky(among, overwrite_a=True), overwrite_c=True)[0].astype(np.float32)
