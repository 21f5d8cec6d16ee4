"""A decoding step with a paged cache and an all_reduce, captured and replayed as vLLM does it."""

import torch
import torch.distributed as dist
import torch_npu
from torch import npu

LAYERS, BATCH, HEADS, WIDTH, BLOCK, WORDS, STEPS = 2, 3, 2, 16, 16, 50, 10
HIDDEN = 2 * HEADS * WIDTH


def random(*shape):
    return (torch.randn(shape) / shape[0] ** 0.5).half().npu()


class Decoder:
    """Each rank has half of the heads."""

    def __init__(self, rank):
        torch.manual_seed(0)
        self.words = random(WORDS, HIDDEN) * WORDS**0.5
        torch.manual_seed(1 + rank)
        self.weights = [
            (random(HIDDEN, 3 * HIDDEN // 2), random(HIDDEN // 2, HIDDEN)) for _ in range(LAYERS)
        ]
        self.caches = torch.randn(LAYERS, 2, 2 * BATCH, BLOCK, HEADS, WIDTH).half().npu()
        self.table = torch.tensor([[4, 1], [0, 3], [5, 2]]).int().npu()
        self.tokens, self.slots = torch.tensor([1, 2, 3]).npu(), torch.zeros(BATCH).int().npu()
        self.lengths = torch.tensor([1, 9, 15]).int()

    def prepare(self):
        positions, self.lengths = self.lengths.long(), self.lengths + 1
        blocks = self.table.cpu()[range(BATCH), positions // BLOCK]
        self.slots.copy_(blocks * BLOCK + positions % BLOCK)

    def attend(self, layer, query, out):
        torch_npu._npu_paged_attention(
            query, *self.caches[layer], HEADS, HEADS, 0.25, self.table, self.lengths, out
        )

    def step(self, attend):
        x = self.words[self.tokens]
        for layer, (project, merge) in enumerate(self.weights):
            query, key, value = (x @ project).view(BATCH, 3, HEADS, WIDTH).unbind(1)
            torch_npu._npu_reshape_and_cache(key, value, *self.caches[layer], self.slots)
            attend(layer, query, out := torch.empty_like(query))
            dist.all_reduce(merged := out.flatten(1) @ merge)
            x = x + merged
        logits = x @ self.words.T
        self.tokens.copy_(logits.topk(2).indices[:, 1])
        return logits


def replayed_decoding(rank):
    eager, model = Decoder(rank), Decoder(rank)
    graph, side, groups = npu.NPUGraph(), npu.Stream(), []

    def attend_in_group(*arguments):
        stream, event = npu.current_stream(), npu.ExternalEvent()
        event.wait(stream)
        event.reset(stream)
        npu.graph_task_group_begin(stream)
        model.attend(*arguments)
        groups.append((npu.graph_task_group_end(stream), event, arguments))

    with npu.graph(graph):
        logits = model.step(attend_in_group)
    for _ in range(STEPS):
        eager.prepare()
        expected = eager.step(eager.attend)
        model.prepare()
        graph.replay()
        assert not npu.current_stream().query()
        with npu.stream(side):
            for handle, event, arguments in groups:
                npu.graph_task_update_begin(side, handle)
                model.attend(*arguments)
                npu.graph_task_update_end(side)
                event.record(side)
        assert expected.isfinite().all()
        assert torch.equal(logits, expected)
    assert torch.equal(model.caches, eager.caches)


SCENARIOS = [replayed_decoding]
