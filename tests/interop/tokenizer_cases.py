"""Awkward texts, and a small trained tokenizer for each pipeline that the families use."""

import json
import random
from functools import cache
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

CORPUS = (Path(__file__).parents[2] / "resources/text/calibration.txt").read_text(encoding="utf-8")
MARK = "\u2581"
SPECIAL = ["<unk>", "<s>", "</s>"]

PARTS = [
    *["Hello", " world", "the", " The", "CamelCase", "HTTPServer", "snake_case", "a/b/\n", "$x", "...", "?!"],
    *[
        "'s",
        "'S",
        "'t",
        "'RE",
        "'Ve",
        "'m",
        "'lL",
        "'d",
        "'\u017f",
        "\u2019s",
        "''",
        "\u212a",
        "\u00df",
        "\u0130",
    ],
    *[" ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", "\r", " \n ", "\x0b", "\x0c", "\x85", "\xa0", "\xad"],
    *[
        "\u180e",
        "\u2003",
        "\u200b",
        "\u2028",
        "\u2029",
        "\u3000",
        "\ufeff",
        "\ufffd",
        MARK,
        MARK * 2,
        "\u0120",
    ],
    *["\x01", "\x04", "\x1b[0m", "\x1c", "\x1f", "\x7f", "\ue000", "\U0010ffff"],
    *["7", "42", "1234567", "3.14", "\u0663\u0664", "\u00b2", "\u00bd", "\u2167", "\uff11\uff12"],
    *[
        "\u00e9",
        "e\u0301",
        "\u0301",
        "q\u0307\u0323",
        "\u212b",
        "\u0958",
        "\u0344",
        "\ufb01",
        "\u01c5",
        "\u02b0",
    ],
    *["\u1112\u1161\u11ab", "\uac00", "\u11a7", "한국어", "中文字", "\u9fa6", "ひらがな", "カタカナー", "。"],
    *["Привет", "Ελληνικά", "مَرْحَبًا", "שָׁלוֹם", "हिन्दी", "ภาษาไทย", "Việt", "\U0001d400", "\U00020000"],
    *["😀", "👩\u200d👩\u200d👧", "👍🏽", "🇫🇷", "\u2764\ufe0f", "€", "→"],
    *[*SPECIAL, "<|endoftext|>", "<|im_start|>", "<|im_", "<left>", "<right>", "<right>>", "ing"],
]


@cache
def awkward_texts():
    generator = random.Random(16)
    texts = ["", "\0", "a\0 b", CORPUS, *PARTS]
    texts += ["".join(generator.choices(PARTS, k=generator.randint(2, 25))) for _ in range(600)]
    # These blocks have not changed in the Unicode versions that the two sides may have.
    blocks = [
        range(0x250),
        range(0x300, 0x350),
        range(0x400, 0x500),
        range(0x1100, 0x1200),
        range(0x1E00, 0x2070),
    ]
    for _ in range(200):
        texts.append("".join(chr(generator.choice(generator.choice(blocks))) for _ in range(20)))
    return texts


def split_then_bytes(*patterns):
    splits = [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre.Sequence([*splits, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SIGNS = r"| ?[^\s\p{L}\p{N}]+[\r\n]*"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
)
BYTES = {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}

# The normalizer, the pre-tokenizer, and the model's options. Those of bytes have their names in a GGUF.
BYTE_LEVEL = {
    "gpt-2": (None, pre.ByteLevel(add_prefix_space=False), {}),
    "smollm": (None, pre.Sequence([pre.Digits(True), pre.ByteLevel(add_prefix_space=False)]), {}),
    "llama-bpe": (
        None,
        split_then_bytes(CONTRACTIONS + LEAD + r"\p{L}+|\p{N}{1,3}" + SIGNS + SPACES),
        {"ignore_merges": True},
    ),
    "qwen2": (
        normalizers.NFC(),
        split_then_bytes(CONTRACTIONS + LEAD + r"\p{L}+|\p{N}" + SIGNS + SPACES),
        {},
    ),
    "qwen35": (
        normalizers.NFC(),
        split_then_bytes(
            CONTRACTIONS + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES
        ),
        {},
    ),
    "tekken": (
        None,
        split_then_bytes(
            f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*" + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES
        ),
        {"ignore_merges": True},
    ),
    "deepseek-v3": (
        normalizers.Sequence([]),
        split_then_bytes(r"\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", DEEPSEEK),
        {},
    ),
}
PIPELINES = {
    **BYTE_LEVEL,
    "prefix-space": (None, pre.Sequence([pre.Digits(False), pre.ByteLevel(add_prefix_space=True)]), {}),
    "llama2": (
        normalizers.Sequence([normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]),
        None,
        BYTES,
    ),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False), BYTES),
    "gemma3": (normalizers.Replace(" ", MARK), pre.Split(" ", "merged_with_previous"), BYTES),
    "fused-unknowns": (
        None,
        pre.Metaspace(prepend_scheme="always"),
        {"unk_token": "<unk>", "fuse_unk": True},
    ),
    "single-unknowns": (None, pre.Metaspace(prepend_scheme="never"), {"unk_token": "<unk>"}),
    **{
        behavior + "-inverted" * invert: (None, pre.Split(Regex(r"[\se]"), behavior, invert), BYTES)
        for behavior in ["removed", "merged_with_previous", "merged_with_next", "contiguous"]
        for invert in [False, True]
    },
}
ADDS_BOS = {"llama-bpe", "tekken", "llama2", "mistral", "gemma3"}


@cache
def trained(name):
    """The text of its tokenizer.json."""
    normalizer, pre_tokenizer, options = PIPELINES[name]
    tokenizer = Tokenizer(models.BPE(**options))
    is_byte_level = "unk_token" not in options
    # Training leaves most words unsplit, so that there are merges across the cuts that a pipeline must make.
    tokenizer.pre_tokenizer = (
        pre.ByteLevel(add_prefix_space=False, use_regex=False)
        if is_byte_level
        else pre.Metaspace(prepend_scheme="never", split=False)
    )
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)] if options.get("byte_fallback") else []
    trainer = trainers.BpeTrainer(
        vocab_size=3000,
        special_tokens=SPECIAL + byte_tokens,
        initial_alphabet=pre.ByteLevel.alphabet() if is_byte_level else [],
        limit_alphabet=256 if is_byte_level else 150,
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS.splitlines(True)[::4] + awkward_texts()[4:600], trainer)
    document = json.loads(tokenizer.to_str())
    document["added_tokens"] = document["added_tokens"][: len(SPECIAL)]
    # These are tokens that no merge makes, which only ignore_merges finds.
    for word in ["\u0120world", "HTTPServer", "Camel"]:
        document["model"]["vocab"].setdefault(word, len(document["model"]["vocab"]))

    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    if name in ADDS_BOS:
        template = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
        )
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer.to_str()


def with_added_tokens(text):
    tokenizer = Tokenizer.from_str(text)
    tokenizer.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<right>", rstrip=True, normalized=False),
            AddedToken("<right>>", normalized=False),
            AddedToken("\n\n", normalized=False),
            AddedToken("ing", single_word=True, normalized=False),
            AddedToken("q\u0307\u0323", normalized=True),
            AddedToken("Hello", normalized=True),
        ]
    )
    return tokenizer.to_str()
