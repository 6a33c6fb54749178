"""Write a downloaded model as Q8_0 GGUF for llama.cpp: `to_gguf.py FOLDER OUT.gguf`.

It knows the two architectures of the benchmark: Llama, as SmolLM2 has it, and Granite 4 where
every layer is attention. llama.cpp's own converter would need PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (lets numpy hold bfloat16)
import numpy as np
from safetensors.numpy import load_file


def add_shape(out, config):
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if out.arch == "granite":
        out.add_attention_scale(config["attention_multiplier"])
        out.add_embedding_scale(config["embedding_multiplier"])
        out.add_residual_scale(config["residual_multiplier"])
        out.add_logit_scale(config["logits_scaling"])


def add_vocabulary(out, folder, size):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    words = {number: word for word, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(words, gguf.TokenType.NORMAL)
    for token in tokenizer["added_tokens"]:
        words[token["id"]] = token["content"]
        kinds[token["id"]] = gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("dbrx" if out.arch == "granite" else "smollm")
    out.add_token_list([words[number] for number in range(size)])
    out.add_token_types([kinds[number] for number in range(size)])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def interleaved(tensor, heads):
    """llama.cpp rotates neighbouring pairs; the checkpoint rotates the two halves of a head."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def layer_tensors(weights, number, config):
    def layer(name):
        return weights.get(f"model.layers.{number}.{name}.weight")

    gate, up, down = layer("mlp.gate_proj"), layer("mlp.up_proj"), layer("mlp.down_proj")
    if gate is None:
        gate, up = np.split(layer("shared_mlp.input_linear"), 2)
        down = layer("shared_mlp.output_linear")
    return {
        "attn_norm": layer("input_layernorm"),
        "attn_q": interleaved(layer("self_attn.q_proj"), config["num_attention_heads"]),
        "attn_k": interleaved(layer("self_attn.k_proj"), config["num_key_value_heads"]),
        "attn_v": layer("self_attn.v_proj"),
        "attn_output": layer("self_attn.o_proj"),
        "ffn_norm": layer("post_attention_layernorm"),
        "ffn_gate": gate,
        "ffn_up": up,
        "ffn_down": down,
    }


def add_tensor(out, name, tensor):
    tensor = np.ascontiguousarray(tensor, np.float32)
    if tensor.ndim == 1:
        out.add_tensor(f"{name}.weight", tensor)
    else:
        kind = gguf.GGMLQuantizationType.Q8_0
        out.add_tensor(f"{name}.weight", gguf.quantize(tensor, kind), raw_dtype=kind)


def convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(target, "llama" if config["model_type"] == "llama" else "granite")
    add_shape(out, config)
    add_vocabulary(out, folder, config["vocab_size"])
    weights = load_file(folder / "model.safetensors")
    add_tensor(out, "token_embd", weights["model.embed_tokens.weight"])
    add_tensor(out, "output_norm", weights["model.norm.weight"])
    for number in range(config["num_hidden_layers"]):
        for name, tensor in layer_tensors(weights, number, config).items():
            add_tensor(out, f"blk.{number}.{name}", tensor)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
