"""Every dtype that a row of the table accepts runs, whether or not the CPU has a kernel for it.

The calls are those that torch's samples make, forward and backward, cast to each dtype.
"""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice

import pytest
import torch
from op_db_calls import DENSE_ENTRIES, all_samples, call_on
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map, tree_map_only

import npu_emu
from npu_emu import _C
from opinfo.info import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")

aten = torch.ops.aten
FAMILIES = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
FAMILIES = sorted(name[6:] for name in FAMILIES if name.startswith("aten::") and _C.aten_rows(name))

# Another argument's row refuses the call, or torch gives it no meaning on any device.
EXCUSED = re.compile(
    r"161002|can't be cast to the desired output type|without overflow|division with addcdiv"
    r"|mean\(\): could not infer output dtype|In-place abs|Subtraction, the `-` operator"
    r"|div_(trunc|floor)_cpu. not implemented for 'Complex|with negative limits"
)
# Nothing calls these on the device: the LSTM cell has the gradients of its parts, and torch has a
# kernel of the second only for CUDA's legacy dropout.
UNREACHABLE = ["_masked_scale", "_thnn_fused_lstm_cell_backward_impl"]


def copied(tree, device="cpu"):
    return tree_map_only(torch.Tensor, lambda x: x.detach().to(device, copy=True), tree)


class Recording(TorchDispatchMode):
    """Keeps each overload's first call that has neither empty nor 0-D operands."""

    def __init__(self):
        super().__init__()
        self.calls = defaultdict(dict)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        calls, kwargs = self.calls[op.overloadpacket.__name__], kwargs or {}
        operands = tensors_in(args)
        is_wanted = op not in calls and all(x.numel() for x in operands)
        is_wanted = is_wanted and (not operands or any(x.dim() for x in operands))
        call = copied((args, kwargs)) if is_wanted else None
        results = op(*args, **kwargs)
        if call:
            calls[op] = call
        return results


def make_calls(op, sample):
    arguments, keywords = call_on("cpu", op, sample)
    with suppress(Exception):
        outputs = [y for y in tensors_in(op(*arguments, **keywords)) if y.requires_grad]
        torch.autograd.backward(outputs, [torch.ones_like(y) for y in outputs])
    # Only without autograd does a composite show itself, and not its parts.
    with torch.inference_mode():
        for variant in filter(None, [op, op.inplace_variant]):
            with suppress(Exception):
                variant(*copied(arguments), **copied(keywords))


def ones(*shape):
    return torch.ones(shape)


def other_calls():
    """Those that none of the first samples make."""
    x, row, counts = ones(2, 2), ones(2), torch.tensor([0, 1])
    plane, cube, gates = ones(1, 1, 2, 2), ones(1, 1, 2, 2, 2), ones(2, 8)
    for name in "__ilshift__", "__irshift__", "__lshift__", "__rshift__":
        yield getattr(aten, name).Tensor, counts, counts
    for name in "_aminmax", "_unique2", "gelu_", "hardswish_", "hardtanh_", "histc", "random_":
        yield getattr(aten, name).default, x
    for name in "all", "amin", "nanmean", "nansum", "relu_":
        yield getattr(aten, name).default, x
    for op in aten.inverse.default, aten.slogdet.default, aten.unique_consecutive.default:
        yield op, torch.eye(2)
    yield aten.scatter_.value, row, 0, counts, 1
    for op in aten._add_relu.Tensor, aten._add_relu_.Tensor, aten.searchsorted.Tensor:
        yield op, x, x
    for image in plane, cube:
        dims = image.dim() - 2
        for name in f"_upsample_nearest_exact{dims}d", f"upsample_nearest{dims}d":
            yield getattr(aten, name).default, image, [2] * dims
            yield getattr(aten, f"{name}_backward").default, image, [2] * dims, image.shape
        for name in f"reflection_pad{dims}d", f"replication_pad{dims}d":
            yield getattr(aten, name).default, image, [0, 0] * dims
            yield getattr(aten, f"{name}_backward").default, image, image, [0, 0] * dims
    yield aten._amp_foreach_non_finite_check_and_unscale_.default, [x], ones(1), ones(1)
    yield (
        aten._convolution.default,
        plane,
        plane,
        None,
        *[[1, 1]] * 3,
        False,
        [0, 0],
        1,
        *[False] * 4,
    )
    yield aten._cummax_helper.default, row, ones(2), counts, 0
    yield aten._cummin_helper.default, row, ones(2), counts, 0
    yield aten._embedding_bag_forward_only.default, x, counts, counts
    yield aten._index_put_impl_.default, x, [counts], x
    yield aten._thnn_fused_lstm_cell.default, gates, gates, x
    yield aten.affine_grid_generator.default, ones(1, 2, 3), plane.shape, False
    yield aten.affine_grid_generator_backward.default, ones(1, 2, 2, 2), plane.shape, False
    yield aten.batch_norm_stats.default, x, 0.1
    yield aten.batch_norm_elemt.default, x, row, row, row, row, 0.1
    yield aten.batch_norm_gather_stats_with_counts.default, x, x, x, row, row, 0.1, 0.1, row
    yield aten.batch_norm_backward_reduce.default, x, x, row, row, row, True, True, True
    yield aten.batch_norm_backward_elemt.default, x, x, row, row, row, row, row, counts.int()
    yield aten.col2im.default, ones(1, 1, 4), [2, 2], [1, 1], [1, 1], [0, 0], [1, 1]
    yield aten.im2col.default, plane, [1, 1], [1, 1], [0, 0], [1, 1]
    yield aten.embedding_renorm_.default, x, counts, 1.0, 2.0
    yield aten.fill_diagonal_.default, x, 1
    yield aten.rrelu_with_noise_.default, x, ones(2, 2)
    yield aten.unique_dim.default, x, 0


def calls_with_keywords():
    cube, made = ones(1, 1, 2, 2, 2), {"dtype": torch.float32, "device": torch.device("cpu")}
    rates = dict.fromkeys(["lr", "beta1", "beta2", "weight_decay", "eps"], 0.5)
    yield aten.adaptive_avg_pool3d_backward.grad_input, (cube, cube), {"grad_input": cube}
    yield aten.randperm.default, (3,), made
    yield aten.range.step, (0, 3), made
    yield (
        aten._fused_adamw_.default,
        [[cube]] * 4 + [[], [torch.tensor(1.0)]],
        rates | {"amsgrad": False, "maximize": False},
    )


def calls_by_family():
    recording = Recording()
    for op in DENSE_ENTRIES:
        dtype = torch.float32 if op.supports_dtype(torch.float32, "cpu") else torch.int64
        needs_gradient = op.supports_autograd and dtype.is_floating_point
        for sample in islice(all_samples(op, dtype, needs_gradient), 4):
            with recording:
                make_calls(op, sample)
    for op, *args in other_calls():
        recording.calls[op.overloadpacket.__name__][op] = args, {}
    for op, args, kwargs in calls_with_keywords():
        recording.calls[op.overloadpacket.__name__][op] = args, kwargs
    return recording.calls


def cast(call, old, new):
    def of(value):
        if isinstance(value, torch.Tensor):
            return value.to(new if value.dtype == old else value.dtype).npu()
        if isinstance(value, torch.device):
            return torch.device("npu")
        return new if value is old else value

    return tree_map(of, copied(call))


def failures_of(op, call):
    named = dict(zip((a.name for a in op._schema.arguments), call[0], strict=False)) | call[1]
    for name, value in named.items():
        given = [value] if isinstance(value, torch.dtype) else [x.dtype for x in tensors_in(value)]
        accepted = set()
        for product in npu_emu.PRODUCTS:
            with suppress(ValueError):
                accepted |= npu_emu.supported_dtypes(op.name(), name, product)
        for dtype in accepted if given else ():
            args, kwargs = cast(call, given[0], dtype)
            try:
                op(*args, **kwargs)
            except Exception as error:
                if not EXCUSED.search(str(error)):
                    yield f"{op.name()} {dtype}: {str(error)[:110]}"


def test_every_accepted_dtype_runs():
    torch.manual_seed(0)
    calls = calls_by_family()
    missing = [name for name in FAMILIES if not calls[name]]
    failures = {x for name in FAMILIES for call in calls[name].items() for x in failures_of(*call)}
    assert not failures, "\n".join(sorted(failures))
    assert missing == UNREACHABLE
