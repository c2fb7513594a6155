import pytest

import augfuse as af
from augfuse.sources import FileList
from loading.data import column, encode, numbered

ENTRIES = [("a b.jpg", 1), ("动物/小 猫.png", 0), ("c.jpg", 3_000_000_000)]


def listing(pattern, heading="", newline="\n"):
    return heading + "".join(
        pattern.format(name, label, i=i) + newline for i, (name, label) in enumerate(ENTRIES)
    )


def entries(source, root):
    return [
        (source.name(i).removeprefix(f"{root}/"), source._labels[i]) for i in range(len(source))
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(
            listing("{}" + delimiter + "{}")
            for delimiter in (",", ";", "\t", " ", ", ", "   ", " ; ")
        ),
        listing('"{}","{}"'),
        listing('"{}" {}'),
        listing("{},{}.0"),
        listing("{},{},,"),
        listing("  {}\t{} "),
        listing("{},{}", newline="\r\n"),
        listing("{} {}", newline="\r"),
        listing("{},{}", newline="\n\n,\n"),
        listing("{},{}", "\ufeff"),
        listing("{},{}", "\ufeffname,label\n"),
        listing("{} {}", "file class\n"),
        listing("{};{}", "sep=;\nTraining set 2024\n\nname;label\n"),
        listing("{} {}", "Export 2024\n"),
        listing("{1},{0}", "label,name\n"),
        listing("{i},{},{},val", ",name,label,split\n"),
        listing("{},{}", "# see a.jpg\n") + "# the end",
        listing("{},{}").replace("/", "\\").rstrip(),
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert entries(FileList(tmp_path / "list.csv"), tmp_path) == ENTRIES


def test_names_with_commas(tmp_path):
    for text in ('"a,b.jpg",1\n', "a,b.jpg 1\n", "a,b.jpg;1\n"):
        (tmp_path / "list.txt").write_text(text)
        assert entries(FileList(tmp_path / "list.txt", "/data"), "/data") == [("a,b.jpg", 1)]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_other_encodings_are_asked_for(tmp_path, encoding):
    (tmp_path / "list.csv").write_bytes(listing("{},{}").encode(encoding))
    with pytest.raises(ValueError, match=r"line \d: it is not utf-8 text; pass encoding="):
        FileList(tmp_path / "list.csv")
    assert entries(FileList(tmp_path / "list.csv", encoding=encoding), tmp_path) == ENTRIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,cat\nb.jpg,1\n", "line 1: .*whole-number label"),
        ("a.jpg,1\n\nb.jpg,1.5\n", "line 3: .*whole-number label"),
        ("name,label\na.jpg,1\nb.jpg,1.000\n", "line 3: "),
        ("a.jpg,1\nb.jpg\n", "line 2: "),
        ("a.jpg,1\nb.jpg,2,3\n", "line 2: expected 2 fields"),
        ("a.jpg,1,2\n", 'line 1: .*calls one of them "label"'),
        ('a.jpg,1\n"b.jpg,2\nc.jpg,3\n', "line 3: "),
        ("a.jpg,1\nb.jpg,99999999999999999999\n", "line 2: "),
        ("a.jpg,1\nTotal,1253\n", "line 2: "),
        ("a.jpg 1\nb.jpg 1 2\n", "line 2: "),
        ("a.jpg,1\n#2.jpg,cat\n", "line 2: "),
        ("a.jgp,0\nc.jpg,2\n", "line 1: 'a.jgp' is not an image"),
        ("id,filename\n0,a.jpg\n", "line 1: the first column counts rows"),
        (",path\n0,a.jpg\n", "line 1: the first column counts rows"),
        ("", "none of the first 50 lines"),
    ],
)
def test_errors_name_the_line(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        FileList(tmp_path / "list.csv")


def test_large_labels_reach_the_batch(tmp_path):
    (tmp_path / "list.csv").write_text(listing("{},{}"))
    for name, _ in ENTRIES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(numbered(0)))
    assert column(af.Loader(FileList(tmp_path / "list.csv"), 2), "label") == [1, 0, 3_000_000_000]
