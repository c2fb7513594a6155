"""Fast, correct image augmentation for NVIDIA DALI, PyTorch and NumPy.

The operators are in `augfuse.numpy`, `augfuse.torch` and, after `import augfuse.dali`,
`nvidia.dali.fn.augfuse`. Importing this package imports neither torch nor DALI.
"""

from importlib.metadata import version

__version__ = version("augfuse")
