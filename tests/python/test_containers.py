"""Containers of data, as the well-known sets lay them out."""

import gzip
import io
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow
import pyarrow.parquet
import pydicom
import pydicom.examples
import pytest
import scipy.io
from PIL import Image

import convlet

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
RAMP = np.linspace(0, 200, 16)[:, None, None]
X = (np.random.default_rng(0).random((12, 1, 16, 3)) * 50 + RAMP).astype(np.uint8)
Y = np.arange(12) % 3
NAMES = ["plane", "bird", "cat"]
NUMBERS = np.random.default_rng(1).normal(size=(12, 3))
HOT = (NUMBERS > 0).astype(int)


def imported(path, **options):
    convlet.import_data(path, "out.npz", **options)
    return convlet.Dataset.open("out.npz")


def assert_holds(data, split, x, y):
    assert np.array_equal((data.images(split) * 255).round().reshape(x.shape), x)
    assert np.array_equal(data.labels(split), y)


def assert_predicts(data, objective, names, y):
    assert (data.objective, data.target_names) == (objective, names)
    np.testing.assert_allclose(data.targets().reshape(y.shape), y, rtol=1e-6)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifars_pickles(protocol):
    Path("cifar").mkdir()
    rows = X.transpose(0, 3, 1, 2).reshape(12, -1)
    files = {"batches.meta": {"label_names": NAMES, "num_vis": 768}}
    for name, part in (
        ("data_batch_1", slice(5)),
        ("data_batch_2", slice(5, 9)),
        ("test_batch", slice(9, 12)),
    ):
        files[name] = {b"data": rows[part], b"labels": Y[part].tolist(), b"batch_label": b"one"}
        files[name][b"filenames"] = [b"%d.png" % n for n in range(len(Y[part]))]
    for name, content in files.items():
        Path("cifar", name).write_bytes(pickle.dumps(content, protocol))
    data = imported("cifar")
    assert data.classes == NAMES
    assert_holds(data, "train", X[:9], Y[:9])
    assert_holds(data, "test", X[9:], Y[9:])


def test_a_gzipped_pickle_of_three_pairs():
    rows = X[..., 0].reshape(12, -1)
    parts = tuple((rows[n : n + 4] / 255, Y[n : n + 4]) for n in (0, 4, 8))
    Path("mnist.pkl.gz").write_bytes(gzip.compress(pickle.dumps(parts)))
    assert_holds(imported("mnist.pkl.gz"), "validation", rows[4:8], Y[4:8])


def test_a_pickle_that_would_run_code_is_refused():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    for content in MakesAFolder(), np.array([{}, []], object):
        Path("d.pkl").write_bytes(pickle.dumps({"x": content}))
        with pytest.raises(convlet.InputError, match="only arrays and plain values"):
            imported("d.pkl")
    assert os.listdir() == ["d.pkl"]


def test_matlab_files_count_images_along_the_last_axis():
    Path("svhn").mkdir()
    for split in "train", "test":
        scipy.io.savemat(
            f"svhn/{split}_16x16.mat", {"X": np.moveaxis(X, 0, -1), "y": Y[:, None] + 1}
        )
    data = imported("svhn")
    assert data.classes == ["1", "2", "3"]
    assert_holds(data, "test", X, Y)
    scipy.io.savemat(
        "nested.mat", {"dataset": {"train": {"images": X, "labels": Y, "writers": Y * 0}}}
    )
    assert_holds(imported("nested.mat"), "train", X, Y)


def test_hdf5_with_class_names_or_with_labels_in_doubt(import_command, program):
    with h5py.File("d.h5", "w") as file:
        file.update(train_set_x=X, train_set_y=Y, list_classes=np.array(NAMES, "S"))
    assert "convlet import d.h5" in program("train d.h5")["error"]
    assert (
        import_command("d.h5 -o d.npz")[1]["classes"] == program("data d.npz")["classes"] == NAMES
    )

    with h5py.File("e.h5", "w") as file:
        file.update(pictures=X, age=Y * 7, kind=Y)
    assert "--label-column" in import_command("e.h5 -o e.npz")[1]["error"]
    assert_holds(imported("e.h5", label_column="kind"), "train", X, Y)


def test_fractions_are_targets_and_rows_of_several_ones_are_labels(import_command):
    rows = np.random.default_rng(0).normal(size=(12, 3))
    rows[2, 1] = np.nan
    content = {"data": rows, "target": NUMBERS, "feature_names": ["u", "v", "w"]}
    Path("d.pkl").write_bytes(pickle.dumps(content | {"target_names": NAMES}))
    assert_predicts(imported("d.pkl"), "regression", NAMES, NUMBERS)

    # The test split alone would be one-hot.
    content = {"Xtrain": X[:9], "ytrain": HOT[:9], "Xtest": X[9:], "ytest": np.eye(3)}
    scipy.io.savemat("d.mat", content)
    assert_predicts(imported("d.mat", class_names=NAMES), "multi-label", NAMES, HOT[:9])

    scipy.io.savemat("d.mat", {"x": rows.T, "y": NUMBERS[:, :2].T})
    assert_predicts(imported("d.mat"), "regression", ["0", "1"], NUMBERS[:, :2])

    with h5py.File("d.h5", "w") as file:
        file.update(images=X, age=Y * 7, box=HOT * 5)
    assert_predicts(
        imported("d.h5", label_column="age", objective="regression"), "regression", ["y"], Y * 7
    )
    printed = import_command("d.h5 -o d.npz --label-column box")[1]
    assert "--objective regression" in printed["error"]
    printed = import_command("d.h5 -o d.npz --label-column box --objective regression")[1]
    assert printed["objective"] == "regression" and len(printed["target_names"]) == 3

    np.testing.assert_array_equal(imported("d.pkl").images()[3:, 0, 0], np.float32(rows[3:]))
    Path("d.pkl").write_bytes(pickle.dumps((X[..., 0].reshape(12, -1), NUMBERS)))
    assert imported("d.pkl", input_shape="1x16x16").shape == (1, 16, 16)


def png(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_parquet_with_numbers_or_lists_of_labels():
    places = [np.flatnonzero(row).tolist() for row in HOT]
    columns = {"image": list(map(png, X)), "split": NUMBERS[:, 0], "age": Y - 1, "ids": places}
    columns |= {"hot": HOT.tolist(), "tags": [[NAMES[n] for n in row] for row in places]}
    columns |= {"old": HOT[:, 0] == 1, "big": HOT[:, 1] == 1, "point": NUMBERS.tolist()}
    info = {"info": {"features": {"ids": {"feature": {"names": NAMES}, "_type": "List"}}}}
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(info)})
    pyarrow.parquet.write_table(table, "d.parquet")
    for column, given, *expected in (
        (None, None, "multi-label", NAMES, HOT),
        ("tags", None, "multi-label", sorted(NAMES), HOT[:, np.argsort(NAMES)]),
        ("hot", None, "multi-label", ["0", "1", "2"], HOT),
        ("old,big", None, "multi-label", ["old", "big"], HOT[:, :2]),
        ("split", None, "regression", ["split"], NUMBERS[:, 0]),
        ("point", None, "regression", ["0", "1", "2"], NUMBERS),
        ("age", "regression", "regression", ["age"], Y - 1),
    ):
        assert_predicts(imported("d.parquet", label_column=column, objective=given), *expected)


def test_hugging_faces_parquet_keeps_its_class_names():
    info = {"info": {"features": {"label": {"names": NAMES, "_type": "ClassLabel"}}}}
    Path("set/data").mkdir(parents=True)
    for split, labels in ("train", Y), ("validation", Y[::-1]), ("test", [-1] * 12):
        rows = [
            {"img": {"bytes": png(x), "path": None}, "label": int(y)}
            for x, y in zip(X, labels, strict=True)
        ]
        table = pyarrow.Table.from_pylist(rows).replace_schema_metadata(
            {"huggingface": json.dumps(info)}
        )
        pyarrow.parquet.write_table(table, f"set/data/{split}-00000-of-00001.parquet")
    data = imported("set")
    assert data.classes == NAMES
    assert_holds(data, "validation", X, Y[::-1])


def write_dicom(path, pixels, kind, bits, **more):
    data = pydicom.Dataset()
    data.set_pixel_data(pixels, kind, bits)
    data.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    data.update(more)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)


def test_dicom_in_class_folders_or_with_a_table():
    grey = X[..., 0].astype(np.uint16) * 16
    for n, pixels in enumerate(grey):
        kind, stored = ("MONOCHROME1", 4095 - pixels) if n % 2 else ("MONOCHROME2", pixels)
        write_dicom(f"xray/{'ab'[n // 6]}/{n:02}.dcm", stored, kind, 12)
        write_dicom(
            f"ct/scans/{n}.dcm", pixels, "MONOCHROME2", 12, RescaleIntercept=-1024, RescaleSlope=1
        )
    np.testing.assert_allclose(imported("xray").images()[..., 0], grey / 4095, atol=1e-4)

    Path("ct/labels.csv").write_text(
        "file,label\n" + "".join(f"{n}.dcm,{NAMES[y]}\n" for n, y in enumerate(Y))
    )
    data = imported("ct")
    assert data.classes == sorted(NAMES) and data.images().min() == grey.min() - 1024.0

    Path("ct/labels.csv").write_text("file,age\n" + "".join(f"{n}.dcm,{n}\n" for n in range(12)))
    data = imported("ct", label_column="age", objective="regression")
    assert_predicts(data, "regression", ["age"], np.arange(12))


RAMP_12 = np.arange(64, dtype=np.uint16).reshape(8, 8) * 20


def item(**tags):
    data = pydicom.Dataset()
    data.update(tags)
    return data


def write_scan(name, pixels, bits=12, kind="MONOCHROME2", **tags):
    write_dicom(f"scans/{name}.dcm", pixels, kind, bits, **tags)


def assert_all_scans_become(expected, tolerance=0):
    imported("scans")
    x = np.load("out.npz")["x"]
    assert len(x) == len(os.listdir("scans"))
    for image in x:
        np.testing.assert_allclose(image.squeeze(), expected, rtol=0, atol=tolerance)


def write_encodings_of_one_scan(values, **tags):
    write_scan("plain", values, **tags)
    write_scan("deep", values, 16, **tags)
    write_scan("slope", values * 2, RescaleSlope=0.5, RescaleIntercept=0, **tags)
    write_scan("only slope", values // 4, RescaleSlope=4, RescaleIntercept=None, **tags)
    write_scan("signed", values.astype(np.int16) - 500, RescaleIntercept=500, **tags)
    table = item(LUTDescriptor=[400, 0, 16])
    table.add_new("LUTData", "US", list(range(0, 1600, 4)))
    write_scan("table", values // 4, ModalityLUTSequence=[table], **tags)


@pytest.mark.parametrize("values", [RAMP_12, RAMP_12 // 20 * 4])
def test_dicom_measurements_keep_their_values_whatever_their_range(values):
    write_encodings_of_one_scan(values, Modality="MR")
    assert_all_scans_become(values)
    assert np.load("out.npz")["x"].dtype == np.float32


def test_dicom_windows_give_one_brightness():
    window = {"WindowCenter": [600.5, 5], "WindowWidth": [801, 5]}
    write_encodings_of_one_scan(RAMP_12, **window)
    write_scan("inverted", 1260 - RAMP_12, 12, "MONOCHROME1", WindowCenter=660.5, WindowWidth=801)
    group = item(FrameVOILUTSequence=[item(**window)])
    write_scan("enhanced", RAMP_12, SharedFunctionalGroupsSequence=[group])
    table = item(LUTDescriptor=[801, 200, 8])
    table.add_new("LUTData", "US", [round(n * 255 / 800) for n in range(801)])
    write_scan("window table", RAMP_12, VOILUTSequence=[table])
    assert_all_scans_become(np.clip((RAMP_12 - 200.0) / 800, 0, 1) * 65535, tolerance=130)


def test_ct_is_in_hounsfield_units_whatever_its_window():
    rescale = {"RescaleSlope": 0.5, "RescaleIntercept": -1000}
    groups = [item(PixelValueTransformationSequence=[item(**rescale)])]
    enhanced = {"SOPClassUID": pydicom.uid.EnhancedCTImageStorage}
    write_scan("signed", RAMP_12.astype(np.int16) - 1000, 16, Modality="CT")
    write_scan("window", RAMP_12 * 2, Modality="CT", WindowCenter=40, WindowWidth=80, **rescale)
    write_scan("shared", RAMP_12 * 2, SharedFunctionalGroupsSequence=groups, **enhanced)
    frames = np.stack([RAMP_12 * 2, RAMP_12])
    write_scan("frames", frames, PerFrameFunctionalGroupsSequence=[*groups, item()], **enhanced)
    assert_all_scans_become(RAMP_12 - 1000.0)


def test_dicom_colours_and_depths_give_one_brightness():
    grey = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4
    rgb = np.stack([grey] * 3, -1)
    write_scan("grey", grey, 8)
    write_scan("rgb", rgb, 8, "RGB")
    write_scan("deep rgb", np.round(rgb / 255 * 4095).astype(np.uint16), 12, "RGB")
    write_scan("ybr", np.where([1, 0, 0], rgb, 128).astype(np.uint8), 8, "YBR_FULL")
    palette = {}
    for colour in "Red", "Green", "Blue":
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        entries = np.arange(256, dtype="<u2")[::-1] * 257
        palette[f"{colour}PaletteColorLookupTableData"] = entries.tobytes()
    write_scan("palette", 255 - grey, 8, "PALETTE COLOR", **palette)
    assert_all_scans_become(grey)


def test_ct_keeps_its_patients_and_messages_name_its_folder():
    for n, person in enumerate(PEOPLE):
        write_scan(n, RAMP_12, Modality="CT", PatientID=str(person))
    with pytest.warns(convlet.ConvletWarning, match="^scans has no labels"):
        convlet.import_data("scans", "scans/../out.npz")
    assert_grouped_as(PEOPLE, convlet.Dataset.open("out.npz"))


def test_dicom_on_different_scales_is_named():
    write_scan("a", RAMP_12, Modality="DX")
    write_scan("b", RAMP_12, 16, Modality="DX")
    with pytest.warns(convlet.ConvletWarning, match=r"12 bits.*a\.dcm.*16 bits.*b\.dcm"):
        imported("scans")
    write_scan("a", RAMP_12, Modality="MR", WindowCenter=600, WindowWidth=800)
    write_scan("b", RAMP_12, Modality="MR", WindowCenter=0, WindowWidth=0)
    with pytest.warns(convlet.ConvletWarning, match="no window is applied"):
        assert_all_scans_become(RAMP_12)
    write_scan("b", RAMP_12, Modality="CT")
    with pytest.raises(convlet.InputError, match=r"CT \(1 file, .*b\.dcm.*no common scale"):
        imported("scans")


@pytest.mark.parametrize("cell", ["{}.dcm", "{}", "C:\\data\\scans\\{}.dcm"])
def test_dicom_with_no_pixels_is_skipped_with_its_rows(cell):
    for n, pixels in enumerate(X[..., 0]):
        write_scan(n + 2, pixels, 8, PatientID=str(PEOPLE[n]))
    for name, example in ("0.dcm", "rt_ss"), ("1.dcm", "rt_plan"), ("DICOMDIR", "dicomdir"):
        Path("scans", name).write_bytes(pydicom.examples.get_path(example).read_bytes())
    pydicom.dcmread("scans/2.dcm", stop_before_pixels=True).save_as("scans/header.dcm")
    rows = [f"{y},{cell.format(n)}" for n, y in enumerate(["", 7, *Y])]
    Path("scans/labels.csv").write_text("\n".join(["label,image", *rows]))
    with pytest.warns(convlet.ConvletWarning, match="no pixels: 4 files"):
        data = imported("scans")
    assert data.classes == ["0", "1", "2"]
    assert_holds(data, "train", X[..., 0], Y)
    assert_grouped_as(PEOPLE, data)
    with pytest.raises(convlet.InputError, match="no DICOM with pixels"):
        imported("scans/DICOMDIR")


def test_dicom_needs_no_preamble_and_no_suffix():
    write_scan("whole", RAMP_12, Modality="MR")
    whole = Path("scans/whole.dcm").read_bytes()
    Path("scans/from the prefix").write_bytes(whole[128:])
    Path("scans/from the meta").write_bytes(whole[132:])
    bare = pydicom.Dataset(pydicom.dcmread("scans/whole.dcm"))
    bare.save_as("scans/implicit.dcm", implicit_vr=True)
    bare.save_as("scans/1.2.3", implicit_vr=False)
    assert_all_scans_become(RAMP_12)
    for size in len(whole) - 9, whole.index(b"\xe0\x7f\x10\x00") - 1:
        Path("scans/whole.dcm").write_bytes(whole[:size])
        with pytest.raises(convlet.InputError, match=r"whole\.dcm.*cut short"):
            imported("scans")


@pytest.mark.parametrize("syntax", [pydicom.uid.JPEGLSLossless, pydicom.uid.MPEG4HP41])
def test_dicom_that_needs_a_decoder_is_not_called_damaged(syntax, monkeypatch):
    monkeypatch.setattr(pydicom.pixels.decoders.JPEGLSLosslessDecoder, "_available", {})
    write_scan("a", RAMP_12)
    data = pydicom.dcmread("scans/a.dcm")
    data.file_meta.TransferSyntaxUID = syntax
    data.PixelData = pydicom.encaps.encapsulate([data.PixelData])
    data.save_as("scans/a.dcm")
    with pytest.raises(convlet.Error, match=rf"a\.dcm.*{syntax.name}.*(pip install|uncompressed)"):
        imported("scans")


@pytest.mark.parametrize(("field", "cause"), [(10, "Deflate64"), (8, "password")])
def test_a_zip_that_python_cannot_unpack_is_not_called_damaged(field, cause):
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("keras_model.h5", "weights")
    content = bytearray(Path("model.zip").read_bytes())
    content[content.index(b"PK\1\2") + field] = 9  # the method, or the flags
    Path("model.zip").write_bytes(content)
    with pytest.raises(convlet.InputError, match=rf"model\.zip.*{cause}.*; unpack it"):
        convlet.load("model.zip")


def test_hdf5_that_needs_a_filter_is_not_called_damaged():
    with h5py.File("d.h5", "w") as file:
        blosc = {"compression": 32001, "allow_unknown_filter": True}
        x = file.create_dataset("x", X.shape, X.dtype, chunks=X.shape, **blosc)
        x.id.write_direct_chunk((0, 0, 0, 0), b"packed")
    with pytest.raises(convlet.InputError, match=r"filter 32001.*default settings"):
        imported("d.h5")


def test_a_failed_import_leaves_the_old_output(import_command):
    Path("out.npz").write_text("old")
    for name in "cut.mat", "cut.h5", "cut.parquet", "cut.dcm", "cut.pkl":
        Path(name).write_bytes(b"\x80\x04" + bytes(9))
        status, printed = import_command(f"{name} -o out.npz --overwrite")
        assert status == 1 and name in printed["error"]
    assert Path("out.npz").read_text() == "old" and len(os.listdir()) == 6


def test_names_follow_the_labels_that_are_chosen():
    content = {"data": X, "fine_labels": Y, "coarse_labels": Y // 2, "fine_label_names": NAMES}
    content |= {"coarse_label_names": ["flying", "not"], "image_names": list("abcdefghijkl")}
    Path("d.pkl").write_bytes(pickle.dumps(content))
    assert imported("d.pkl").classes == NAMES
    assert imported("d.pkl", label_column="coarse_labels").classes == ["flying", "not"]


def test_no_split_is_lost_in_silence():
    scipy.io.savemat("d.mat", {"Xtrain": X[:9], "ytrain": Y[:9], "testX": X[9:], "testY": Y[9:]})
    assert_holds(imported("d.mat"), "test", X[9:], Y[9:])
    Path("d.pkl").write_bytes(pickle.dumps((X[:9], Y[:9], X[9:], Y[9:])))
    with pytest.raises(convlet.InputError, match="several arrays of images"):
        imported("d.pkl")


PEOPLE = np.array([f"Person{n // 2}" for n in range(12)])


def assert_grouped_as(people, data):
    groups = np.array([group for split in data.splits for group in data.groups(split)])
    assert np.array_equal(groups[:, None] == groups, people[:, None] == people)
    assert b"erson" not in Path("out.npz").read_bytes().replace(b"\0", b"")


def test_dicom_keeps_its_patients(import_command):
    studies = np.array([f"1.2.{n // 4}" for n in range(12)])
    for n, pixels in enumerate(X[..., 0]):
        name = f"{'train' if n < 9 else 'test'}/{'a' if n < 5 else 'b'}/ward{n // 3}_{n:02}.dcm"
        for folder, patient in ("named", PEOPLE[n]), ("anonymous", "ANONYMOUS"):
            ids = {"PatientID": str(patient), "StudyInstanceUID": str(studies[n])}
            write_dicom(f"{folder}/{name}", pixels, "MONOCHROME2", 8, **ids)
    assert_grouped_as(PEOPLE, imported("named"))
    assert_grouped_as(studies, imported("anonymous"))
    assert_grouped_as(np.arange(12) // 3, imported("named", group_pattern=r"ward(\d)"))
    assert import_command("named -o out.npz")[1]["groups"] == 6
    assert import_command("named -o out.npz --group none")[1]["groups"] == 0
    assert_grouped_as(studies, imported("named", group="StudyInstanceUID"))
    assert_grouped_as(PEOPLE[:5], imported("named/train/a"))  # with no labels
    assert set(imported("named/train/a").groups()) < set(imported("named").groups())

    for folder, expected in ("named", PEOPLE), ("anonymous", np.arange(12) // 3):
        files = sorted(Path(folder).rglob("*.dcm"), key=lambda file: file.stem[-2:])
        rows = [f"{f.relative_to(folder)},{f.parent.name},{f.stem[:5]}" for f in files]
        Path(folder, "labels.csv").write_text("\n".join(["file,label,scan_id", *rows]))
        assert_grouped_as(expected, imported(folder))
    assert_grouped_as(np.arange(12) // 3, imported("named", group="scan_id"))


def test_dicom_keeps_its_patients_beside_a_table_whose_ids_do_not_repeat():
    for n, pixels in enumerate(X[..., 0]):
        write_dicom(f"ct/{n:02}.dcm", pixels, "MONOCHROME2", 8, PatientID=str(PEOPLE[n]))
    rows = [f"{n:02}.dcm,{NAMES[y]},scan{n}" for n, y in enumerate(Y)]
    Path("ct/labels.csv").write_text("\n".join(["file,label,scan_id", *rows]))
    assert_grouped_as(PEOPLE, imported("ct"))
    assert np.load("out.npz").files.count("groups_train") == 1


def test_parquet_keeps_its_groups():
    pictures = [io.BytesIO() for _ in X]
    for picture, pixels in zip(pictures, X, strict=True):
        Image.fromarray(pixels).save(picture, "PNG")
    wards = np.arange(12) // 4
    columns = {"image": [picture.getvalue() for picture in pictures], "label": Y}
    columns["person"] = [[0.5] * n for n in range(12)]
    table = pyarrow.table(columns | {"patient_id": PEOPLE, "ward": wards})
    pyarrow.parquet.write_table(table, "d.parquet")
    assert_grouped_as(PEOPLE, imported("d.parquet"))
    assert_grouped_as(wards, imported("d.parquet", group="ward"))
    assert imported("d.parquet", group="none").groups() == []
    with pytest.raises(convlet.InputError, match="no column or array 'site'"):
        imported("d.parquet", group="site")


def test_arrays_keep_their_groups():
    wards = np.arange(12) // 4
    arrays = {}
    for split, part in ("test", slice(9, 12)), ("train", slice(9)):
        own = {"x": X, "y": Y, "PatientID": PEOPLE, "ward": wards}
        arrays |= {f"{split}_{name}": values[part] for name, values in own.items()}
    scipy.io.savemat("d.mat", arrays)
    assert_grouped_as(PEOPLE, imported("d.mat"))
    assert_grouped_as(wards, imported("d.mat", group="ward"))
    with pytest.raises(convlet.InputError, match="no column or array 'site'"):
        imported("d.mat", group="site")

    Path("batches").mkdir()
    for n, part in enumerate((slice(5), slice(5, 12))):
        batch = {"data": X[part], "labels": Y[part], "subjects": PEOPLE[part]}
        Path(f"batches/test_{n}.pkl").write_bytes(pickle.dumps(batch))
    assert_grouped_as(PEOPLE, imported("batches"))


def test_the_data_that_an_import_returns_can_be_read_in_another_shape():
    Path("d.pkl").write_bytes(pickle.dumps({"data": X, "labels": Y}))
    data = convlet.import_data("d.pkl", "out.npz")
    run = convlet.train("flatten dense", data, input_shape=(3, 8, 8), epochs=1, quiet=True)
    assert run.model.shape == (3, 8, 8)


def test_dicom_that_starts_like_a_tiff_is_not_called_damaged(import_command, program):
    for name in "ab":
        Path("scans", name).mkdir(parents=True)
        shutil.copy(pydicom.examples.get_path("ct"), f"scans/{name}/0.dcm")
    assert Path("scans/a/0.dcm").read_bytes().startswith(b"II*")
    assert "convlet import" in program("data scans")["error"]
    assert import_command("scans -o scans.npz")[1]["scale"] == "Hounsfield units"


def test_a_model_refuses_dicom_on_another_scale(import_command, program):
    window = {"WindowCenter": 2000, "WindowWidth": 4000}
    for n, pixels in enumerate(X[..., 0].astype(np.uint16) * 16):
        for folder, tags in ("shown", window), ("plain", {}):
            write_dicom(
                f"{folder}/{n % 2}/{n}.dcm", pixels, "MONOCHROME2", 12, Modality="MR", **tags
            )
    for folder in "shown", "plain":
        import_command(f"{folder} -o {folder}.npz")
        program(f"train {folder}.npz --model mlp --epochs 1 -o {folder}.safetensors")
    assert "predictions" in program("predict shown.safetensors shown.npz")
    for command in "predict shown.safetensors plain.npz", "evaluate plain.safetensors shown.npz":
        assert "--no-window" in program(command)["error"]
    import_command("shown -o shown.npz --no-window")
    np.testing.assert_array_equal(np.load("shown.npz")["x_train"], np.load("plain.npz")["x_train"])
    assert "predictions" in program("predict plain.safetensors shown.npz")


def test_dicom_files_that_share_a_stem_are_not_lost():
    for name in "a/0.dcm", "a/0.ima", "b/0.dcm":
        write_dicom(f"scans/{name}", X[0, ..., 0], "MONOCHROME2", 8)
    with pytest.raises(convlet.InputError, match="differ only in their suffix"):
        imported("scans")


def test_dicom_with_empty_pixels_or_a_last_sequence_is_skipped():
    for name in "a/0", "b/0", "a/empty", "b/header":
        write_dicom(f"scans/{name}.dcm", X[0, ..., 0], "MONOCHROME2", 8)
    empty, header = (pydicom.dcmread(f"scans/{name}.dcm") for name in ("a/empty", "b/header"))
    empty.PixelData = b""
    del header.PixelData
    header.ContentSequence = [pydicom.Dataset()]
    header["ContentSequence"].is_undefined_length = True
    for data in empty, header:
        data.save_as(data.filename)
    with pytest.warns(convlet.ConvletWarning, match="no pixels: 2 files"):
        assert len(imported("scans")) == 2
