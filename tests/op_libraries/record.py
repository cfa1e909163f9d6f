"""Runs small models with the real op libraries, and writes each as a bare GraphDef, with the shapes that it gave.

    python record.py FOLDER OP...

It runs in the environment that has TensorFlow Text and Decision Forests, and imports nothing of tfshape.
"""

import io
import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_decision_forests as tfdf
import tensorflow_text as text
from tensorflow_decision_forests.tensorflow.ops.inference import api as forest_api
from tensorflow_text.python.ops import boise_offset_converter, fast_sentencepiece_tokenizer, phrase_tokenizer

SENTENCES = ["The cat sat. A dog ran!", "", "unknowable Ångström cats", "the", "a b c d e f g"]
BATCHES = [[], [""], SENTENCES[:1], SENTENCES[:2], SENTENCES]
CRASH_WITHOUT_ROWS = {"old_whitespace", "source_offsets", "dense_ngrams"}
WORDS = ["[UNK]", "<UNK>", "the", "cat", "##s", "sat", "a", "dog", "ran", ".", "!"]


def sentencepiece_model():
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES * 9), model_writer=model, vocab_size=30, minloglevel=2
    )
    return model.getvalue()


def vocabulary():
    ids = tf.lookup.KeyValueTensorInitializer(WORDS, tf.range(len(WORDS), dtype=tf.int64))
    return tf.lookup.StaticVocabularyTable(ids, 1)


def words(x):
    return tf.strings.split(x)


def ones(x, *dims):
    return tf.ones([tf.size(x), *dims])


def there_and_back(tokenizer, x):
    return tokenizer.detokenize(tokenizer.tokenize(x))


def sentencepiece(x):
    tokenizer = text.SentencepieceTokenizer(sentencepiece_model())
    pieces = tokenizer.id_to_string(tokenizer.tokenize_with_offsets(x)[0])
    return there_and_back(tokenizer, x), tokenizer.string_to_id(pieces), tokenizer.vocab_size()


def source_offsets(x):
    _, offsets = text.normalize_utf8_with_offsets_map(x)
    return text.find_source_offsets(offsets, tf.zeros([tf.size(x), 2], tf.int64))


def old_whitespace(x):
    from tensorflow_text.python.ops.whitespace_tokenizer import gen_whitespace_tokenizer

    points = tf.strings.unicode_decode(x + "a", "UTF-8")  # it crashes without any
    return list(gen_whitespace_tokenizer.whitespace_tokenize_with_offsets(points.values, points.row_splits))[-1]


def split_at_offsets(x):
    _, starts, ends = text.ByteSplitter().split_with_offsets(x)
    return text.ByteSplitter().split_by_offsets(x, starts, ends)


def fragments(x):
    tokens, starts, ends = text.UnicodeScriptTokenizer().tokenize_with_offsets(x)
    return text.sentence_fragments(tokens, starts, ends, tf.zeros_like(starts))


def tags(x):
    tokens, *offsets = text.WhitespaceTokenizer().tokenize_with_offsets(x)
    starts, ends = (tf.cast(each, tf.int32) for each in offsets)
    tagged = boise_offset_converter.offsets_to_boise_tags(starts, ends, starts[:, :2], ends[:, :2], tokens[:, :2])
    return boise_offset_converter.boise_tags_to_offsets(starts, ends, tagged)


def trimmed(x):
    segments = [text.WhitespaceTokenizer().tokenize(x), tf.strings.bytes_split(x)]
    trimmer = text.RoundRobinTrimmer(5)
    return trimmer.trim(segments), trimmer.generate_mask(segments)


def ngrams(data):
    return text.ngrams(data, 3, reduction_type=text.Reduction.STRING_JOIN)


def forest_features(x):
    size = tf.strings.length(x)
    return {"size": tf.cast(size, tf.float32), "kind": size % 3, "words": words(x)}


def train_forest(folder, names):
    features = {name: value for name, value in forest_features(tf.constant(SENTENCES * 20)).items() if name in names}
    usages = {"kind": tfdf.keras.FeatureSemantic.CATEGORICAL}
    model = tfdf.keras.RandomForestModel(
        num_trees=3, num_threads=1, verbose=0, features=[tfdf.keras.FeatureUsage(n, usages.get(n)) for n in names]
    )
    model.fit(tf.data.Dataset.from_tensor_slices((features, np.arange(100) % 5 // 2)).batch(50))
    model.save(folder)
    return str(folder / "assets"), model.training_model_id


def forest(folder, names, leaves=False):
    path, prefix = train_forest(folder, names)

    def predict(x):
        outputs = ["LEAVES"] if leaves else []
        model = forest_api.ModelV2(path, verbose=False, output_types=outputs, file_prefix=prefix)
        features = {name: forest_features(x)[name] for name in names}
        return model.apply_get_leaves(features) if leaves else model.apply(features).dense_predictions

    return predict


def forest_by_name(folder):
    path, prefix = train_forest(folder, ["size"])
    for file in Path(path).iterdir():
        file.rename(file.with_name(file.name.removeprefix(prefix)))

    def predict(x):
        model = forest_api.Model(path, verbose=False)
        tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, model.init_op())
        return model.apply({"size": forest_features(x)["size"]}).dense_predictions

    return predict


def models(folder):
    """Functions of a vector of strings."""
    return {
        "bert": lambda x: text.BertTokenizer(vocabulary(), lower_case=True).tokenize_with_offsets(x),
        "fast_bert": lambda x: text.FastBertTokenizer(WORDS, lower_case_nfd_strip_accents=True).tokenize(x),
        "fast_normalizer": lambda x: text.FastBertNormalizer(True).normalize_with_offsets(x),
        "fast_wordpiece": lambda x: there_and_back(text.FastWordpieceTokenizer(WORDS, support_detokenization=True), x),
        "phrase": lambda x: there_and_back(phrase_tokenizer.PhraseTokenizer(WORDS), x),
        "sentencepiece": sentencepiece,
        "nbest": lambda x: (
            text.SentencepieceTokenizer(sentencepiece_model(), nbest_size=3, return_nbest=True).tokenize(x).flat_values
        ),
        "fast_sentencepiece": lambda x: there_and_back(
            fast_sentencepiece_tokenizer.FastSentencepieceTokenizer(sentencepiece_model()), x
        ),
        "whitespace": lambda x: text.WhitespaceTokenizer().tokenize(x),
        "old_whitespace": old_whitespace,
        "split_merge": lambda x: text.SplitMergeTokenizer().tokenize(x, tf.strings.unicode_decode(x, "UTF-8") % 2),
        "from_logits": lambda x: text.SplitMergeFromLogitsTokenizer().tokenize(x, ones(x, 30, 2)),
        "split_at_offsets": split_at_offsets,
        "source_offsets": source_offsets,
        "fragments": fragments,
        "sentences": lambda x: text.StateBasedSentenceBreaker().break_sentences(x),
        "tags": tags,
        "trimmed": trimmed,
        "ngrams": lambda x: ngrams(words(x)),
        "dense_ngrams": lambda x: ngrams(x),
        "binarize": lambda x: text.utf8_binarize(x, word_length=3, bits_per_char=4),
        "rouge": lambda x: list(text.metrics.rouge_l(words(x), words(x)[:, 1:])),
        "viterbi": lambda x: text.viterbi_constrained_sequence(ones(x, 4, 3), tf.strings.length(x) % 4),
        "spanning_tree": lambda x: list(text.max_spanning_tree(tf.fill(tf.shape(x), 3), ones(x, 4, 4))),
        "forest": forest(folder / "mixed", ["size", "kind", "words"]),
        "forest_of_sets": forest(folder / "sets", ["words"]),
        "forest_leaves": forest(folder / "leaves", ["kind"], leaves=True),
        "forest_by_name": forest_by_name(folder / "named"),
    }


def record(function, library_ops, batches):
    """The graph, the outputs that have a row for each string, and for each batch the shapes of all tensors."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.string, [None], "x")
        results = tf.nest.flatten(function(x))
        rows = [each.row_lengths() if isinstance(each, tf.RaggedTensor) else each for each in results]
        outputs = [out for op in graph.get_operations() if op.type in library_ops for out in op.outputs]
        outputs = [
            out for out in outputs if out.consumers() or out.op.type != "FastBertNormalize"
        ]  # it sets only those
        definition = graph.as_graph_def()
        loads = [op for op in graph.get_operations() if op.type.startswith("SimpleMLLoad")]
        shapes = {tensor.name: tf.raw_ops.Shape(input=tensor) for tensor in outputs + rows}
        runs = []
        with tf.compat.v1.Session() as session:
            session.run([tf.compat.v1.tables_initializer(), loads])
            for batch in batches:
                try:
                    found = session.run(shapes, {x: np.array(batch, object)})
                except tf.errors.OpError:
                    if batch:
                        raise
                    continue  # not every op takes an empty batch
                runs.append({"batch": len(batch), "shapes": {name: dims.tolist() for name, dims in found.items()}})
    return definition, {"rows": [tensor.name for tensor in rows], "runs": runs}


if __name__ == "__main__":
    folder, library_ops = Path(sys.argv[1]), sys.argv[2:]
    for name, function in models(folder).items():
        print(name, flush=True)
        definition, facts = record(function, library_ops, BATCHES[name in CRASH_WITHOUT_ROWS :])
        (folder / f"{name}.pb").write_bytes(definition.SerializeToString())
        (folder / f"{name}.json").write_text(json.dumps(facts))
