"""One file for each vendor. The structure follows its recorded tree, and every value is made up."""

from . import dell, dgx, gb200, hpe, lenovo, supermicro

SHAPES = {module.SHAPE.name: module.SHAPE for module in (dell, hpe, lenovo, supermicro, dgx, gb200)}
