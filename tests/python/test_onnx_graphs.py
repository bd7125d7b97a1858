"""Sub-graphs, functions and sequences."""

import pytest

import decant
from cases import assert_same, count, f32, from_text, noise

NESTED = """g (float[n,3] x, int64 trips) => (y) <float[3] w = {1,2,3}> {
    doubled = Add(x, x)
    y = Loop(trips, "", x) <
    body = b (int64 i, bool c, float[n,3] v) => (bool same, float[n,3] next) {
        same = Identity(c)
        two = Constant<value_int=2>()
        rest = Mod(i, two)
        odd = Cast<to=9>(rest)
        next = If(odd) <then_branch = t () => (float[n,3] a) { a = Add(v, doubled) },
                        else_branch = e () => (float[n,3] m) { m = Mul(v, w) }>
    }>
}"""

GROWING = """g (float[2] x, float limit) => (y, sums) <bool always = {1}> {
    y, sums = Loop("", always, x) <
    body = b (int64 i, bool c, float[?] v) => (bool more, float[?] next, float total) {
        next = Concat<axis=0>(v, x)
        total = ReduceSum<keepdims=0>(next)
        more = Less(total, limit)
    }>
}"""

SCAN = """g (float[2] start, float[2,t] a, float[t,2] b) => (last, forward, backward) {
    last, forward, backward = Scan(start, a, b) <
        num_scan_inputs=2, scan_input_axes=[1,0], scan_input_directions=[0,1],
        scan_output_axes=[-1,0], scan_output_directions=[0,1],
        body = s (float[2] state, float[2] p, float[2] q)
              => (float[2] next, float[2] seen, float[2] product) {
            product = Mul(p, q)
            next = Add(state, product)
            seen = Identity(next)
        }>
}"""

FUNCTIONS = """g (float[2,3] x) => (y, z) {
    y = local.Twice<slope=0.5>(x)
    z = local.Leaky(x, y)
}
<domain: "local", opset_import: ["" : 22, "local" : 1]>
Twice <slope> (a) => (c) {
    b = local.Leaky<factor: float = @slope>(a, a)
    c = local.Leaky<factor: float = @slope>(b, a)
}
<domain: "local", opset_import: ["" : 22]>
Leaky <factor: float = 0.25> (a, floor) => (c) {
    b = LeakyRelu<alpha: float = @factor>(a)
    c = Add(b, floor)
}"""

KNOWN_SEQUENCE = """g (float[n,6] x) => (y, second)
    <int64 two = {2}, int64 last = {-1}, int64 one = {1}> {
    parts = SplitToSequence<axis=1>(x, two)
    second = SequenceAt(parts, one)
    fewer = SequenceErase(parts, one)
    negated = Neg(second)
    more = SequenceInsert(fewer, negated, last)
    y = ConcatFromSequence<axis=0, new_axis=1>(more)
}"""

RUN_TIME_SEQUENCE = """g (float[n,2] x, int64 at) => (y, item, length) {
    rows = SplitToSequence<keepdims=0>(x)
    item = SequenceAt(rows, at)
    fewer = SequenceErase(rows, at)
    length = SequenceLength(fewer)
    more = SequenceInsert(fewer, item)
    y = ConcatFromSequence<axis=1, new_axis=1>(more)
}"""

SQUEEZE_IF_SINGLE = """g (float[n,4,t] x) => (y)
    <int64[1] last = {-1}, int64[1] one = {1}, float[4,1] w = {1,2,3,4}> {
    length = Shape<start=-1>(x)
    single = Equal(length, one)
    rows = If(single) <then_branch = t () => (a) { a = Squeeze(x, last) },
                       else_branch = e () => (b) { b = Identity(x) }>
    y = Gemm(rows, w)
}"""


@pytest.mark.parametrize(
    "case",
    [
        from_text(NESTED, x=noise(2, 3), trips=5),
        from_text(GROWING, x=f32([1, 2]), limit=f32(11)),
        from_text(SCAN, start=noise(2), a=noise(2, 5), b=noise(5, 2)),
        from_text(FUNCTIONS, x=noise(2, 3)),
        from_text(KNOWN_SEQUENCE, x=noise(3, 6)),
    ],
    ids=["nested", "growing", "scan", "functions", "known_sequence"],
)
def test_graph(run, case):
    assert_same(run(case), case.onnxruntime())


@pytest.mark.parametrize("at", [1, -1])
def test_sequence_known_only_at_run_time(run_on_plugins, at):
    case = from_text(RUN_TIME_SEQUENCE, x=count(4, 2), at=at)
    assert_same(run_on_plugins(case), case.onnxruntime())


def test_ir_refuses_a_sequence_by_name(save, tmp_path):
    model = decant.convert_model(save(from_text(RUN_TIME_SEQUENCE).model))
    with pytest.raises(decant.Error, match="'rows'"):
        decant.save_model(model, tmp_path / "model.xml")


def test_branch_whose_rank_nothing_can_take(run):
    x = noise(3, 4, 1)
    assert_same(run(from_text(SQUEEZE_IF_SINGLE, x=x)), [x[..., 0] @ count(4, 1, start=1)])
    with pytest.raises((decant.Error, RuntimeError)):
        run(from_text(SQUEEZE_IF_SINGLE, x=noise(3, 4, 2)))
