"""Training word vectors, beside gensim. One section: python -m benchmarks.word_vectors quality"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gensim.models import FastText, Word2Vec
from gensim.test.utils import datapath

from benchmarks.corpora import corpus_file
from benchmarks.report import best_of, in_new_process, table
from course_kernels.hogwild import CORES
from helpers import WordVectors, train_word_vectors
from helpers.embeddings import glove
from helpers.embeddings.corpus import read_corpus
from helpers.embeddings.evaluation import read_pairs, score_analogies, score_pairs
from helpers.embeddings.sampling import keep_probability
from helpers.embeddings.train import LEARNING_RATES, choose_gpu

Run = tuple[WordVectors, float, float]  # vectors; seconds of training; seconds from file to vectors


def ours(path: Path, model: str, epochs: int, seed: int = 0, device: str = "cpu") -> Run:
    train = partial(train_word_vectors, model=model, device=device, seed=seed, progress=False)
    train("alice", epochs=1)  # compilation is timed in `startup`
    began = time.perf_counter()
    vectors = train(path, epochs=epochs)
    assert vectors.history is not None
    return vectors, sum(vectors.history.seconds), time.perf_counter() - began


def gensim(path: Path, model: str, epochs: int, seed: int = 0, rate: float | None = None) -> Run:
    """gensim in its faster `corpus_file` mode, with our learning rate and our amount of work."""
    rate = rate or LEARNING_RATES[model]
    settings = {"sample": same_work_sample(path), "alpha": rate, "seed": seed}
    began = time.perf_counter()
    kind = FastText if model == "fasttext" else Word2Vec
    peer = kind(sg=int(model != "cbow"), workers=CORES, **settings)
    peer.build_vocab(corpus_file=str(path))
    counted = time.perf_counter()
    peer.train(corpus_file=str(path), total_words=peer.corpus_total_words, epochs=epochs)
    ended = time.perf_counter()
    return WordVectors(peer.wv.index_to_key, peer.wv.vectors), ended - counted, ended - began


def gensim_own_rate(path: Path, model: str, epochs: int, seed: int = 0) -> Run:
    return gensim(path, model, epochs, seed, rate=0.025)


def same_work_sample(path: Path) -> float:
    """gensim keeps sqrt(t/f) + t/f of a word. Find the t at which it keeps as many as we do."""
    counts = np.array(read_corpus(path).vocab.counts)
    trials = np.geomspace(1e-5, 1e-4, 50)
    ratios = (t * counts.sum() / counts for t in trials)
    kept = [counts @ np.minimum(1, np.sqrt(ratio) + ratio) for ratio in ratios]
    return float(np.interp(counts @ keep_probability(counts), kept, trials))


def speed(quick: bool) -> None:
    path = corpus_file("ptb" if quick else "large")
    words = len(read_corpus(path).ids)

    def row(model: str, device: str) -> list[str]:
        _, training, whole = ours(path, model, 1, device=device)
        _, peer_training, peer_whole = gensim(path, model, 1)
        speeds = f"{words / training / 1e6:.2f}", f"{words / peer_training / 1e6:.2f}"
        times = f"{whole:.1f}", f"{peer_whole:.1f}", f"{peer_whole / whole:.1f}x"
        return [f"{model}, {device}", *speeds, f"{peer_training / training:.1f}x", *times]

    runs = [(model, "cpu") for model in ("skipgram", "cbow", "fasttext")]
    runs += [("skipgram", "cuda")] * bool(choose_gpu(None))
    header = ["Model", "M words/s", "gensim", "Ratio", "File to vectors, s", "gensim", "Ratio"]
    table(f"One epoch of {words:,} words, {CORES} threads", header, (row(*run) for run in runs))


def _scores(train: Callable[..., Run], corpus: str, model: str, seeds: int) -> list[str]:
    simlex, results = read_pairs(datapath("simlex999.txt")), []
    for seed in range(seeds):
        vectors, _, seconds = train(corpus_file(corpus), model, 5, seed)
        analogies = score_analogies(vectors, most_frequent=15_000)["total"]
        scores = score_pairs(vectors), score_pairs(vectors, simlex), analogies
        results.append([seconds, *(score.value for score in scores)])
    seconds, *means = np.mean(results, axis=0)
    return [corpus, model, train.__name__, f"{seconds:.1f}", *(f"{mean:.3f}" for mean in means)]


def quality(quick: bool) -> None:
    corpus, seeds = ("ptb", 1) if quick else ("books_and_speeches", 3)
    pairs = [(corpus, "skipgram"), (corpus, "cbow"), ("ptb", "fasttext")]  # gensim's is slow
    programs: list[Callable[..., Run]] = [ours, gensim, gensim_own_rate]
    runs = [(train, *pair) for pair in pairs for train in programs]
    runs += [(ours, corpus, "glove")] + [(ours, corpus, "fasttext")] * (not quick)
    if choose_gpu(None):
        runs.append((ours_on_gpu, corpus, "skipgram"))
    header = ["Corpus", "Model", "Program", "Seconds", "WordSim-353", "SimLex-999", "Analogies"]
    table(f"Five epochs, mean of {seeds} seeds", header, (_scores(*run, seeds) for run in runs))


def ours_on_gpu(path: Path, model: str, epochs: int, seed: int = 0) -> Run:
    return ours(path, model, epochs, seed, "cuda")


def glove_speed(quick: bool) -> None:
    import torch

    corpus = read_corpus(corpus_file("ptb" if quick else "large"))
    counting = best_of(lambda: glove.cooccurrences(corpus), 2)
    pairs = glove.GloVe(corpus, 5, np.random.default_rng(0)).pairs
    vectors, training, whole = ours(corpus_file("ptb" if quick else "large"), "glove", 5)

    v, u = (torch.nn.Embedding(len(vectors), 101, sparse=True) for _ in "vu")  # with the biases
    optimizer = torch.optim.Adagrad([v.weight, u.weight])
    batches = [torch.tensor(column[: 2**19]).split(2**13) for column in pairs]

    def autograd() -> None:
        for rows, columns, counts in zip(*batches, strict=True):
            a, b = v(rows), u(columns)
            errors = (a[:, 1:] * b[:, 1:]).sum(1) + a[:, 0] + b[:, 0] - counts.log()
            optimizer.zero_grad()
            ((counts / glove.X_MAX).clamp(max=1) ** glove.POWER @ errors**2).backward()
            optimizer.step()

    with torch.sparse.check_sparse_tensor_invariants(enable=False):
        rate, peer_rate = 5 * len(pairs[0]) / training, 2**19 / best_of(autograd, 2)
    header = ["Pairs", "Counting, s", "M pairs/s", "torch", "Ratio", "File to vectors, s"]
    speeds = f"{rate / 1e6:.1f}", f"{peer_rate / 1e6:.2f}", f"{rate / peer_rate:.0f}x"
    row = f"{len(pairs[0]):,}", f"{counting:.1f}", *speeds, f"{whole:.1f}"
    table(f"GloVe, five epochs of {len(corpus.ids):,} words", header, [row])


MEASURE_MEMORY = """
import pathlib, re, time
from helpers import train_word_vectors
def peak():  # in MB; only Linux has this file
    status = pathlib.Path("/proc/self/status")
    return status.exists() and int(re.search(r"VmHWM:(.*)kB", status.read_text())[1]) // 977
train_word_vectors("alice", device="cpu", progress=False)
before, began = peak(), time.perf_counter()
run = train_word_vectors({path!r}, min_count={min_count}, epochs=1, device="cpu", progress=False)
total, training = time.perf_counter() - began, run.history.seconds[0]
print(f"{{run.history.items[0]:,}} {{total - training:.1f}} {{training:.1f}} {{before}} {{peak()}}")
"""


def scale(quick: bool) -> None:
    """Repeat the corpus and raise `min_count` to match, so that the model stays the same size."""
    text = corpus_file("ptb" if quick else "large").read_bytes()
    cases = [("lines", text, 1), ("lines", text, 10), ("one line", text.replace(b"\n", b" "), 1)]

    def rows(path: Path) -> Iterator[list[str]]:
        for name, content, copies in cases:
            with path.open("wb") as file:
                file.writelines([content] * copies)
            code = MEASURE_MEMORY.format(path=str(path), min_count=5 * copies)
            yield [name, *in_new_process(code).split()]

    header = ["File", "Words", "Reading and set-up, s", "Training, s", "MB before", "Peak MB"]
    with TemporaryDirectory() as folder:
        table("Skip-gram, one epoch", header, rows(Path(folder, "corpus.txt")))


def startup(quick: bool) -> None:
    load = "from helpers import train_word_vectors as train"
    first = f"{load}; train('alice', '{{}}', device='cpu', progress=False)".format
    cases = {"Import": load, "Import gensim": "from gensim.models import Word2Vec"}
    cases["Skip-gram on Alice, compiling"] = cases["The same, from the cache"] = first("skipgram")
    cases |= {f"Then {m}, compiling": first(m) for m in ("cbow", "fasttext", "glove")}
    with TemporaryDirectory() as cache:
        in_fresh = partial(in_new_process, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        rows = ([name, f"{best_of(partial(in_fresh, c), 1):.2f}"] for name, c in cases.items())
        table("A new process, from start to finish", ["Work", "Seconds"], rows)


SECTIONS = {f.__name__: f for f in (speed, quality, glove_speed, scale, startup)}


def run(quick: bool) -> None:
    for section in SECTIONS.values():
        section(quick)


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--quick"]
    if set(names) - set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}")
    for name in names or SECTIONS:
        SECTIONS[name]("--quick" in sys.argv)
