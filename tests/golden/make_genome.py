"""Writes genome/, two sequence models in archives/, and what PyTorch makes of both. It needs pysam and pyBigWig too.

profile   (4, 24) -> logits (2, 16) and a log count, as BPNet gives
binned    (24, 4) -> rates (4, 2), for the middle 16 bases in bins of 4
"""

from pathlib import Path

import numpy as np
import pyBigWig
import pysam
import torch
from make_archives import save
from safetensors.torch import save_file
from torch import nn

FOLDER = Path(__file__).with_name("genome")
BASES, SPAN = 24, 16
LENGTHS = {"chr1": 120, "chr2": 90, "chrX": 70}
# The first and the last hang over a chromosome's end.
REGIONS = [("chr1", start, start + 16, "train", "+-"[start % 32 > 0]) for start in range(0, 112, 16)]
REGIONS += [("chr2", 10, 21, "valid", "+"), ("chr2", 40, 56, "valid", "-"), ("chr2", 74, 90, "valid", "+")]
REGIONS += [("chrX", 20, 36, "test", "+"), ("chrX", 54, 70, "test", "+")]
# Position from 1, the length of REF, and what each ALT adds to REF's first base or puts in its place.
SITES = [(2, 1, ["x"]), (30, 1, ["x", "y"]), (45, 1, ["+GGA"]), (50, 4, ["+"]), (69, 1, ["x"])]


class Profile(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.profile, self.count = nn.Conv1d(4, 3, 5), nn.Conv1d(3, 2, 5), nn.Linear(3, 1)
        nn.init.constant_(self.count.bias, 2)

    def forward(self, bases):
        x = self.stem(bases).tanh()
        return self.profile(x), self.count(x.mean(2))

    def tracks(self, bases):
        logits, count = self(bases)
        return (logits.flatten(1).softmax(1) * count.expm1()).view_as(logits)


class Binned(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Conv1d(4, 2, 12, stride=4)

    def forward(self, bases):
        return nn.functional.softplus(self.body(bases.transpose(1, 2))).transpose(1, 2)


def write_files(random):
    genome = {name: "".join(random.choice(list("ACGT"), length)) for name, length in LENGTHS.items()}
    genome["chr1"] = genome["chr1"][:20].lower() + "NNRY" + genome["chr1"][24:]
    plain = FOLDER / "genome.fa"
    lines = [
        line for name, x in genome.items() for line in [f">{name}", *(x[i : i + 50] for i in range(0, len(x), 50))]
    ]
    plain.write_text("\n".join(lines) + "\n")
    pysam.tabix_compress(str(plain), f"{plain}.gz", force=True)
    pysam.faidx(f"{plain}.gz")

    counts = {name: random.poisson(0.7, (2, length)).astype(np.float32) for name, length in LENGTHS.items()}
    for strand, file in enumerate(["plus.bw", "minus.bw"]):
        with pyBigWig.open(str(FOLDER / file), "w") as out:  # With Ensembl's names, and no entries for zeros.
            out.addHeader([(name[3:], length) for name, length in LENGTHS.items()], maxZooms=0)
            for name, both in counts.items():
                places = both[strand].nonzero()[0]
                out.addEntries(name[3:], places.tolist(), values=both[strand, places].tolist(), span=1)

    (FOLDER / "regions.bed").write_text("".join(f"{c}\t{a}\t{b}\t{s}\t0\t{strand}\n" for c, a, b, s, strand in REGIONS))
    variants, rows = [], ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT"]
    for position, length, changes in SITES:
        ref = genome["chrX"][position - 1 :][:length]
        others = dict(zip("xy", "ACGT".replace(ref[0], ""), strict=False))
        alts = [others.get(change) or ref[0] + change[1:] for change in changes]
        rows.append(f"X\t{position}\tsite{position}\t{ref}\t{','.join(alts)}")
        variants += [(position - 1, ref, alt) for alt in alts]
    (FOLDER / "variants.vcf").write_text("\n".join(rows) + "\n")
    return genome, counts, variants


def one_hot(sequence, centre):
    letters = ("N" * BASES + sequence.upper() + "N" * BASES)[BASES + centre - BASES // 2 :][:BASES]
    return torch.tensor([[float(letter == base) for letter in letters] for base in "ACGT"])


def windows(genome, counts, split):
    pairs = []
    for name, start, end, _, strand in (region for region in REGIONS if region[3] == split):
        centre = (start + end) // 2
        target = np.pad(counts[name], [(0, 0), (SPAN, SPAN)])[:, centre + SPAN // 2 :][:, :SPAN]
        pair = one_hot(genome[name], centre), torch.from_numpy(target)
        pairs.append([x.flip(0, 1) if strand == "-" else x for x in pair])
    return [torch.stack(part) for part in zip(*pairs, strict=True)]


def profile_loss(logits, target):
    reads = target.flatten(1)
    orderings = (reads.sum(1) + 1).lgamma() - (reads + 1).lgamma().sum(1)
    return -(orderings + (reads * logits.flatten(1).log_softmax(1)).sum(1)).mean()


def pearson(a, b):
    return torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1]


def scores(model, sequence, variants):
    rows = []
    for place, ref, alt in variants:
        changed = sequence[:place] + alt + sequence[place + len(ref) :]
        before, after = model.tracks(torch.stack([one_hot(sequence, place), one_hot(changed, place)])).double()
        p, q = before / before.sum(1, True), after / after.sum(1, True)
        distance = ((p * (2 * p / (p + q)).log2() + q * (2 * q / (p + q)).log2()).sum(1) / 2).sqrt()
        rows.append(torch.stack([after.sum(1) - before.sum(1), (after.sum(1) / before.sum(1)).log2(), distance], 1))
    return torch.stack(rows).flatten(1).float()


def step(model, loss):
    """One step of SGD, as `--lr 0.1` takes on all training windows."""
    loss.backward()
    torch.optim.SGD(model.parameters(), 0.1).step()


def main():
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    genome, counts, variants = write_files(np.random.default_rng(0))
    profile, binned = Profile(), Binned()
    for name, model, shape in ("profile", profile, (4, BASES)), ("binned", binned, (BASES, 4)):
        program = torch.export.export(model, (torch.zeros(2, *shape),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
        program.example_inputs = None
        for node in program.graph.nodes:
            for key in "stack_trace", "torch_fn", "from_node":
                node.meta.pop(key, None)
        save(name, {"model": program})

    bases, target = windows(genome, counts, "train")
    logits, count = profile(bases)
    step(profile, profile_loss(logits, target) + (count[:, 0] - target.sum((1, 2)).log1p()).square().mean())
    pooled = target.view(-1, 2, 4, 4).sum(3).transpose(1, 2)
    step(binned, nn.functional.poisson_nll_loss(binned(bases.transpose(1, 2)), pooled, log_input=False))

    torch.set_grad_enabled(False)
    bases, target = windows(genome, counts, "valid")
    logits, count = profile(bases)
    rates, pooled = binned(bases.transpose(1, 2)), target.view(-1, 2, 4, 4).sum(3)
    forward = torch.stack([one_hot(genome["chrX"], centre) for centre in (28, 62)])
    expected = {
        "profile_loss": profile_loss(logits, target),
        "count_pearson": pearson(count, target.sum((1, 2)).log1p()),
        "binned_pearson": (pearson(rates[..., 0], pooled[:, 0]) + pearson(rates[..., 1], pooled[:, 1])) / 2,
        "tracks": profile.tracks(forward),
        "both_strands": (profile.tracks(forward) + profile.tracks(forward.flip(1, 2)).flip(1, 2)) / 2,
        "binned_tracks": binned(forward.transpose(1, 2)).transpose(1, 2),
        "scores": scores(profile, genome["chrX"], variants),
    }
    save_file({name: x.contiguous() for name, x in expected.items()}, FOLDER / "expected.safetensors")


main()
