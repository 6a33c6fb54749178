#!/usr/bin/env bash
# run.sh granite|smollm2 [OPTION...]: serves that model on loopback, and runs the benchmark on it.
# What is missing goes into .peers/: llama.cpp (by micromamba), the model and server-filesystem.
set -euo pipefail
cd "$(dirname "$0")/../../.."
source tests/interop/venv.sh

model=$1 here=tests/benchmarks/model store=.peers/model port=${PORT:-18080} template=()
shift
case $model in
granite) repository=ibm-granite/granite-4.0-350m ;;
smollm2)
    repository=HuggingFaceTB/SmolLM2-360M-Instruct
    template=(--chat-template-file $here/smollm2.jinja)
    ;;
*) echo "The models are granite and smollm2." >&2 && exit 2 ;;
esac

[[ -d .peers/node/node_modules ]] || tests/interop/install.sh
if [[ ! -x $store/llama/bin/llama-server ]]; then
    micromamba create --quiet --yes --prefix "$PWD/$store/llama" -c conda-forge llama.cpp=9222
fi
if [[ ! -f $store/$model.gguf ]]; then
    peer_env .venv/bin/python model/convert gguf==0.19.0 huggingface_hub ml_dtypes safetensors
    $store/convert/bin/hf download $repository --local-dir "$store/$model" \
        --include '*.json' --include '*.jinja' --include '*.txt' --include model.safetensors
    $store/convert/bin/python $here/to_gguf.py "$store/$model" "$store/$model.part"
    mv "$store/$model.part" "$store/$model.gguf"
fi

# A loop repeats its own words, so drafts from earlier n-grams save time.
$store/llama/bin/llama-server --model "$store/$model.gguf" --jinja ${template[@]+"${template[@]}"} \
    --host 127.0.0.1 --port "$port" --threads 1 --parallel 1 --ctx-size 8192 --flash-attn off \
    --spec-type ngram-simple --spec-ngram-simple-size-n 10 --spec-ngram-simple-size-m 20 \
    >$store/server.log 2>&1 &
trap 'kill $!' EXIT
curl --silent --fail --retry 60 --retry-delay 1 --retry-all-errors --output /dev/null \
    "http://127.0.0.1:$port/health"
PATH=$PWD/.peers/bin:$PATH .venv/bin/python -m tests.benchmarks.model \
    --endpoint "http://127.0.0.1:$port" --model "$model" "$@"
