"""KL divergence of changed copies of a Llama model from the original, in F32."""

import torch
from transformers import AutoModelForCausalLM


class Judge:
    def __init__(self, folder, sequences):
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
        self.weights = dict(self.model.named_parameters())
        self.entering, self.expected = [], []
        for ids in sequences:
            output = self.model(ids, output_hidden_states=True, use_cache=False)
            self.entering.append(output.hidden_states)
            self.expected.append(output.logits[0].log_softmax(-1))

    def divergences(self, changed, count=None):
        """The mean over each of the first `count` sequences, in nats a token, with some weights replaced."""
        first = min(int(name.split(".")[2]) for name in changed)
        originals = {name: self.weights[name].data for name in changed}
        for name, values in changed.items():
            self.weights[name].data = values.float()
        means = []
        for states, expected in list(zip(self.entering, self.expected, strict=True))[:count]:
            found = self.logits(states[first], first).log_softmax(-1)
            means.append(float(found.neg_().add_(expected).mul_(expected.exp()).sum()) / len(expected))
        for name, values in originals.items():
            self.weights[name].data = values
        return means

    def logits(self, state, first):
        """Layers before the first changed one need not run again."""
        body = self.model.model
        angles = body.rotary_emb(state, torch.arange(state.shape[1])[None])
        for layer in body.layers[first:]:
            state = layer(state, position_embeddings=angles)
        return self.model.lm_head(body.norm(state))[0]
