"""What each op should compute, written with NumPy. An oracle yields problems of one dtype with their results."""

from oracles import elementwise, movement, products, reductions
from oracles.case import Oracle

ORACLES: dict[str, Oracle] = elementwise.ORACLES | movement.ORACLES | products.ORACLES | reductions.ORACLES
