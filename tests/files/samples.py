"""Small graphs in every container, made without TensorFlow."""

import gzip
import io
import tarfile
import zipfile

from google.protobuf import text_format

from tfshape.model.schema import full

TEXT = """\
node {
  name: "x"
  op: "Placeholder"
  attr {
    key: "dtype"
    value {
      type: DT_FLOAT
    }
  }
  attr {
    key: "shape"
    value {
      shape {
        dim {
          size: -1
        }
        dim {
          size: 3
        }
      }
    }
  }
}
node {
  name: "y"
  op: "Relu"
  input: "x"
  attr {
    key: "T"
    value {
      type: DT_FLOAT
    }
  }
}
versions {
  producer: 1000
}
"""


def graph_def(output="y"):
    return text_format.Parse(TEXT.replace('"y"', f'"{output}"'), full("GraphDef")())


def meta_graph_def(output="y"):
    return full("MetaGraphDef")(meta_info_def={"tags": ["serve"]}, graph_def=graph_def(output))


def saved_model(output="y"):
    return full("SavedModel")(saved_model_schema_version=1, meta_graphs=[meta_graph_def(output)])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        content = content.encode()
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    return str(path)


def node_names(model):
    return [node.name for node in model.select().top.nodes]


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, file in files.items():
            archive.writestr(zipfile.ZipInfo(name), file, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def tarred(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, file in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(file)
            archive.addfile(info, io.BytesIO(file))
    return data.getvalue()


def tarred_gz(files):
    return gzip.compress(tarred(files), mtime=0)
