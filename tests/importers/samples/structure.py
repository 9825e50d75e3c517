from tests.importers.samples import samples
from tests.ops.case import Call


@samples("PreventGradient GuaranteeConst DebugGradientIdentity")
def markers(make):
    yield Call(make(2, 3))
    yield Call(make(0))


@samples("EnsureShape")
def ensure_shape(make):
    for shape in ([2, 3], [None, 3], [3, None], [6]):
        yield Call(make(2, 3), shape=shape)
    yield Call(make(), shape=[])


@samples("ToBool")
def to_bool(make):
    for x in (make.array(0), make.array(2), make.array([0]), make(0), make(2, 0)):
        yield Call(x)


@samples("DataFormatDimMap")
def axis_in_layout(make):
    yield Call(make.array([[0, 1], [2, 3], [-1, -4]]))
    yield Call(make.array(4), src_format="NCDHW", dst_format="NDHWC")


@samples("DataFormatVecPermute")
def vector_in_layout(make):
    for shape in ((4,), (4, 2), (2,), (3,)):
        yield Call(make(*shape))
        yield Call(make(*shape), src_format="NHWC", dst_format="WNCH")
    yield Call(make(3, 2), src_format="NDHWC", dst_format="NCWDH")
