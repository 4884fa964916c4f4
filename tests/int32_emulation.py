"""Imports the plugin as if numpy's default integer had 32 bits, as it does in numpy 1 on Windows."""

import ast
import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
PACKAGE = "diseasemap_int32"
# Functions whose result has the default integer type unless an argument has 64 bits.
_NARROWED = {
    "arange", "array", "asarray", "full", "where", "append", "concatenate", "repeat", "tile", "indices", "permutation",
    "sum", "cumsum", "prod", "cumprod", "diff",
}  # fmt: skip
_TAKE_DTYPE = {"astype", "arange", "array", "asarray", "zeros", "ones", "empty", "full", "fromiter"}


def _has_64_bits(value):
    if isinstance(value, (list, tuple)):
        return any(map(_has_64_bits, value))
    return value is np.int64 or (isinstance(value, (np.ndarray, np.generic)) and value.dtype == np.int64)


def call_narrowed(function, *arguments, **keywords):
    result = function(*arguments, **keywords)
    inputs = [getattr(function, "__self__", None), *arguments, *keywords.values()]
    is_default_integer = getattr(result, "dtype", None) == np.int64 and not _has_64_bits(inputs)
    return result.astype(np.int32) if is_default_integer else result


class NarrowingTransformer(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        name = getattr(node.func, "attr", "")
        if name in _TAKE_DTYPE:
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
                if isinstance(argument, ast.Name) and argument.id == "int":
                    argument.id = "_int32"
        if name in _NARROWED:
            node.func, node.args = ast.Name("_call_narrowed", ast.Load()), [node.func, *node.args]
        return node


class NarrowingLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, name):
        tree = NarrowingTransformer().visit(ast.parse(self.get_source(name)))
        return compile(ast.fix_missing_locations(tree), self.path, "exec", dont_inherit=True)

    def exec_module(self, module):
        vars(module).update(_call_narrowed=call_narrowed, _int32=np.int32)
        super().exec_module(module)


class NarrowingFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        package, *parts = name.split(".")
        if package != PACKAGE:
            return None
        location = ROOT.joinpath(*parts)
        file = str(location / "__init__.py" if location.is_dir() else location.with_suffix(".py"))
        return importlib.util.spec_from_file_location(name, file, loader=NarrowingLoader(name, file))


def import_with_int32(module_name):
    """`module_name` is relative to the plugin, such as core.neighbours.graph."""
    if NarrowingFinder not in sys.meta_path:
        sys.meta_path.insert(0, NarrowingFinder)
    return importlib.import_module(f"{PACKAGE}.{module_name}")
