"""The text of --help."""

from typing import NamedTuple

_WAIT = "  wait=true             wait for another writer instead of refusing"
_METHOD = """\
  method=auto           or deep, keypoints, embedding, mns, arg, plastique, histogram; an index has its own
  method.KEY=VALUE      a setting of the method, such as method.points.count=1000
  device=auto           or cpu, cuda, cuda:N
  kernels=auto          or torch for plain tensor ops
  workers=N             threads; one for each core unless set
  executor=ray          work on Ray, which is started here unless executor.address=HOST:PORT
  -m                    sweep over values with commas, such as method=auto,mns"""


class Command(NamedTuple):
    call: str
    purpose: str
    settings: str

    def help(self) -> str:
        return f"usage: objrec {self.call} [key=value...]\n\n{self.purpose}.\n\n{self.settings}"


COMMANDS = {
    "demo": Command(
        "demo",
        "Render a few objects, index them, query, and write a report",
        "  report=FILE.html      by default in a new folder under outputs/\n  format=table          or jsonl, csv",
    ),
    "index": Command(
        "index INDEX IMAGES...",
        "Create an index from files, folders, tar files and lists, or bring it up to date",
        f"""\
  labels=auto           or folder, stem, or a CSV file with the columns path and label
  prune=true            drop vanished files even if they are more than a tenth of a folder
{_WAIT}
{_METHOD}

Only the difference is done, so the same command resumes an interrupted run. Without IMAGES, it adds the
features that the method lacks. A list is a .txt file with one path on each line.""",
    ),
    "query": Command(
        "query INDEX QUERIES...",
        "Find the stored images that show the object in each query",
        f"""\
  top=5                 hits for each query, or matches for exactly those that match
  group=label           keep only the best view of each label
  box=[x0,y0,x1,y1]     where the object is in the query, in pixels
  mask=FILE             a picture of the query's size, white on the object
  search=exhaustive     score every image of a large index, not only its candidates=512
  format=table          or jsonl, csv
  report=FILE.html      also write a page that shows each query beside its hits
{_METHOD}""",
    ),
    "serve": Command(
        "serve INDEX",
        "Query, sketch and browse in a web page, or through its HTTP API",
        """\
  port=8000             or 0 for any that is free
  host=127.0.0.1        the address to listen on; any but loopback needs a token
  token=SECRET          that every call of the API must carry; better set in OBJREC_TOKEN
  names=[NAME]          further host names by which the server is reached
  upload_mb=64          the limit for one request
  method=NAME           the default for queries, with method.KEY=VALUE; otherwise the index's own
  device=auto           or cpu, cuda, cuda:N""",
    ),
    "remove": Command(
        "remove INDEX IMAGES...",
        "Take files or folders out of an index, until they are named themselves",
        _WAIT,
    ),
    "check": Command("check INDEX", "Read every shard, and name and rebuild those that are damaged", _WAIT),
    "compact": Command("compact INDEX", "Free the space of removed images, and join small shards", _WAIT),
    "info": Command("info INDEX", "Say what an index holds", "  format=table          or jsonl, csv"),
    "graph": Command(
        "graph INDEX IMAGE",
        "Print the graph of an image's regions or parts as GraphML",
        "  method=arg            or plastique, if it is not the index's own",
    ),
    "eval": Command(
        "eval SET",
        "Measure a method on a data set, with tables, plots and a report",
        f"""\
  SET                   a folder with models/ and queries/ or with images/, a CSV manifest, COIL-100, UKBench,
                        or the word rendered or solids; several make a sweep
  experiment=NAME       recognition, soil_1, soil_2, lighting, invariants, precision_recall, open_set, localisation
  objective=rank1       the figure that ranks a sweep; rank1_left_out where the queries are stored
  cache=false           reuse neither features nor finished jobs
  format=table          or jsonl, csv
{_METHOD}""",
    ),
}


def overview() -> str:
    commands = "\n".join(f"  objrec {command.call:24} {command.purpose}" for command in COMMANDS.values())
    return (
        f"objrec finds an object in images from one picture of it, with no training.\n\n{commands}\n\n"
        "Settings are Hydra overrides, such as top=10. `objrec COMMAND --help` lists the common ones."
    )
