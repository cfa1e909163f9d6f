"""Exports JAX functions, and wraps a module in the graph that jax2tf would make for it."""

from functools import cache
from types import SimpleNamespace

import jax
import numpy as np
from jax import export
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tests.stablehlo.programs import PROGRAMS
from tfshape.driver.session import Request
from tfshape.engine.options import Options
from tfshape.files.reader import parse_model
from tfshape.model.schema import full
from tfshape.types.dtypes import dtype_number
from tfshape.types.shapes import shape_text
from tfshape.types.tensor import map_dims, project_out


def export_of(function, *shapes, where=(), **options):
    scope = export.SymbolicScope(where)
    specs = [
        jax.ShapeDtypeStruct(
            export.symbolic_shape(shape.removeprefix("i:"), scope=scope), "int32" if shape[:2] == "i:" else "float32"
        )
        for shape in shapes
    ]
    return export.export(jax.jit(function), **options)(*specs)


@cache
def exported(name):
    function, shapes, where = PROGRAMS[name]
    return export_of(function, *shapes, where=where)


def graph_bytes(module, data=None, version=10, disabled_checks=()):
    """A MetaGraphDef with the inputs x0, x1, ... and the outputs y0, y1, ..."""
    meta = full("MetaGraphDef")()
    signature, call = meta.signature_def["serving_default"], meta.graph_def.node.add(name="call", op="XlaCallModule")
    meta.graph_def.versions.producer = 2000
    meta.meta_info_def.tags.append("serve")

    def spell(shape, aval):
        shape.SetInParent()
        for size in aval.shape:
            shape.dim.add(size=size if isinstance(size, int) else -1)
        return dtype_number(aval.dtype.name)

    for number, aval in enumerate(module.in_avals):
        node, info = meta.graph_def.node.add(name=f"x{number}", op="Placeholder"), signature.inputs[f"x{number}"]
        node.attr["dtype"].type = info.dtype = spell(node.attr["shape"].shape, aval)
        info.name = f"x{number}:0"
        if number in module.module_kept_var_idx:
            call.input.append(node.name)
            call.attr["Tin"].list.type.append(info.dtype)
    for number, aval in enumerate(module.out_avals):
        info = signature.outputs[f"y{number}"]
        info.name, info.dtype = f"call:{number}", spell(call.attr["Sout"].list.shape.add(), aval)
        call.attr["Tout"].list.type.append(info.dtype)
    call.attr["module"].s = module.mlir_module_serialized if data is None else data
    call.attr["Tin"].list.SetInParent()
    call.attr["version"].i = version
    call.attr["platforms"].list.s.extend(name.upper().encode() for name in module.platforms)
    call.attr["disabled_checks"].list.s.extend(name.encode() for name in disabled_checks)
    return meta.SerializeToString()


def model_of(module, data=None, **attrs):
    return parse_model(graph_bytes(module, data, **attrs), "model.meta")


def serialized(main):
    """A module's bytes, from the text of its main function after the name."""
    with mlir.make_ir_context():
        module = ir.Module.parse(f"func.func public @main{main}")
        return stablehlo.serialize_portable_artifact(module, stablehlo.get_current_version())


def module_from_text(main):
    """Like an export."""
    with mlir.make_ir_context():
        module = ir.Module.parse(f"func.func public @main{main}")
        kind = ir.TypeAttr(module.body.operations[0].attributes["function_type"]).value
        inputs, outputs = ([_described(each) for each in types] for types in (kind.inputs, kind.results))
    return SimpleNamespace(
        in_avals=inputs,
        out_avals=outputs,
        module_kept_var_idx=range(len(inputs)),
        mlir_module_serialized=serialized(main),
        platforms=("cpu",),
    )


def _described(tensor):
    element = str(tensor.element_type)
    dtype = "bool" if element == "i1" else {"f": "float", "i": "int", "ui": "uint"}[element.rstrip("0123456789")]
    bits = "" if dtype == "bool" else element.lstrip("fiu")
    return SimpleNamespace(shape=[None if size < 0 else size for size in tensor.shape], dtype=np.dtype(dtype + bits))


def request_for(*shapes):
    """With the inputs' shapes given, as by --input."""
    return Request(Options(inputs=tuple((f"x{number}", shape) for number, shape in enumerate(shapes))))


def output_shapes(model, *shapes):
    """With `?` for each size that does not follow from the inputs."""
    entry = request_for(*shapes).analyse(model).signatures["serving_default"]
    outputs = (entry.summary.types[entry.outputs[f"y{number}"]] for number in range(len(entry.outputs)))
    return [shape_text(map_dims(each, project_out(lambda symbol: not symbol.is_given)).shape) for each in outputs]
