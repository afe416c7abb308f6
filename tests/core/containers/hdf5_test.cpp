#include "core/containers/hdf5_file.h"
#include "core/opening/checkpoint.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <hdf5.h>

#include <functional>
#include <random>

using namespace quantloupe;

namespace {

using Hdf5Sizes = std::vector<hsize_t>;

/// Writes with the library, whose strong close releases whatever a test has opened.
std::string hdf5Bytes(const std::function<void(hid_t)>& fill, hsize_t userBlock = 0)
{
    const test::Scratch folder;
    const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_userblock(creation, userBlock);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    const hid_t file = H5Fcreate((folder / "f").c_str(), H5F_ACC_TRUNC, creation, access);
    fill(file);
    H5Fclose(file);
    return test::readFile(folder / "f");
}

hid_t chunksOf(const Hdf5Sizes& chunk, bool isFiltered)
{
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, chunk.size(), chunk.data());
    if (isFiltered) {
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, 1);
        H5Pset_fletcher32(creation);
    }
    return creation;
}

hid_t declareDataset(hid_t file, const char* path, const Hdf5Sizes& shape, hid_t creation = H5P_DEFAULT,
                     hid_t type = H5T_IEEE_F32LE)
{
    const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    return H5Dcreate2(file, path, type, H5Screate_simple(shape.size(), shape.data(), nullptr), links,
                      creation, H5P_DEFAULT);
}

void writeDataset(hid_t file, const char* path, const Hdf5Sizes& shape, hid_t creation = H5P_DEFAULT,
                  hid_t type = H5T_IEEE_F32LE)
{
    const std::vector<float> values = test::gaussian(elementCount({shape.begin(), shape.end()}), 1);
    H5Dwrite(declareDataset(file, path, shape, creation, type), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL,
             H5P_DEFAULT, values.data());
}

void addLayerNames(hid_t file)
{
    H5Acreate2(file, "layer_names", H5T_C_S1, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT);
}

void writeEachStorage(hid_t file)
{
    writeDataset(file, "whole", {5, 9, 21});
    writeDataset(file, "a/chunked", {5, 9, 21}, chunksOf({2, 4, 8}, false), H5T_IEEE_F32BE);
    writeDataset(file, "a/b/filtered", {5, 9, 21}, chunksOf({3, 9, 5}, true));
}

ContainerContents readAllOfHdf5(const std::string& bytes)
{
    const auto view = std::as_bytes(std::span(bytes));
    ContainerContents contents = readHdf5(memorySource("m.h5", {view.begin(), view.end()}));
    for (const StoredTensor& tensor : contents.tensors)
        tensor.source->readText(tensor.offset, std::min<std::uint64_t>(tensor.bytes(), 1 << 20));
    return contents;
}

/// Each tensor as it is analysed, with outputs as rows.
std::map<std::string, Extent> viewsOfHdf5(const std::function<void(hid_t)>& fill)
{
    const test::Scratch folder;
    test::writeFile(folder / "m.h5", hdf5Bytes(fill));
    const auto checkpoint = Checkpoint::open(folder.path());
    std::map<std::string, Extent> views;
    for (const auto& tensor : checkpoint->tensors)
        views[tensor->info().name] = tensor->info().viewExtent();
    return views;
}

} // namespace

class Hdf5Test : public QObject {
    Q_OBJECT

private slots:
    void readsAnyRangeOfEachStorage()
    {
        const std::string truth = test::bytesOf(test::gaussian(945, 1));
        std::mt19937 random(1);
        for (const hsize_t userBlock : {0, 2048}) {
            const ContainerContents contents = readAllOfHdf5(hdf5Bytes(writeEachStorage, userBlock));
            QCOMPARE(contents.tensors.size(), 3U);
            for (int tried = 0; tried < 600; ++tried) {
                const StoredTensor& tensor = contents.tensors[tried % 3];
                const std::size_t at = random() % 945 * 4;
                const std::string part = truth.substr(at, random() % 945 * 4);
                QVERIFY2(tensor.source->readText(tensor.offset + at, part.size()) == part,
                         tensor.name.c_str());
            }
        }
    }

    void followsNoLinks()
    {
        const ContainerContents contents = readAllOfHdf5(hdf5Bytes([](hid_t file) {
            writeDataset(file, "a/w", {2, 2});
            declareDataset(file, "notes", {}, H5P_DEFAULT, H5T_C_S1);
            H5Lcreate_hard(file, "/", file, "a/cycle", H5P_DEFAULT, H5P_DEFAULT);
            H5Lcreate_soft("/a/w", file, "soft", H5P_DEFAULT, H5P_DEFAULT);
            H5Lcreate_external("other.h5", "/w", file, "external", H5P_DEFAULT, H5P_DEFAULT);
        }));
        QCOMPARE(contents.tensors.size(), 1U);
        QCOMPARE(contents.metadata, Metadata({{"skipped external", "a link to another file"},
                                              {"skipped notes", "text"},
                                              {"skipped soft", "a soft link"}}));
    }

    void viewsOnlyKernelsWithOutputsAsRows()
    {
        const std::map<std::string, Extent> numbered{
            {"layers/conv2d/vars/0", {7, 30}},   {"layers/dense/vars/0", {7, 5}},
            {"layers/embedding/vars/0", {5, 7}}, {"layers/lstm/cell/vars/1", {7, 5}},
            {"optimizer/vars/0", {5, 7}},        {"plain/kernel", {5, 7}}};
        const std::map<std::string, Extent> named{{"d/kernel:0", {7, 5}},
                                                  {"e/embeddings:0", {5, 7}},
                                                  {"r/recurrent_kernel", {7, 5}},
                                                  {"conv2d/depthwise_kernel", {35, 6}}};
        for (const auto* expected : {&numbered, &named}) {
            QVERIFY(*expected == viewsOfHdf5([&](hid_t file) {
                for (const auto& [name, view] : *expected) {
                    const bool isConvolution = name.find("conv") != name.npos;
                    writeDataset(file, name.c_str(), isConvolution ? Hdf5Sizes{2, 3, 5, 7} : Hdf5Sizes{5, 7});
                }
                if (expected == &named)
                    addLayerNames(file);
            }));
        }
    }

    void namesWhatItRefuses_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto damaged = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const auto row = [&](const char* name, const char* cause, const std::function<void(hid_t)>& fill) {
            damaged(name, hdf5Bytes(fill), cause);
        };
        std::string sound =
            hdf5Bytes([](hid_t file) { writeDataset(file, "w", {99}, chunksOf({99}, true)); });
        damaged("cut in the header", sound.substr(0, 20), "inside its header");
        damaged("cut in the data", sound.substr(0, sound.size() - 7), "7 bytes more");
        damaged("chunk index", std::string(sound).replace(sound.rfind("TREE"), 1, "X"), "damaged");
        sound[sound.size() - 20] ^= 1;
        damaged("flipped bit", sound, "checksum");

        row("external storage", "other files", [](hid_t file) {
            const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
            H5Pset_external(creation, "other.bin", 0, 8);
            declareDataset(file, "w", {2}, creation);
        });
        row("virtual", "virtual", [](hid_t file) {
            const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
            const hid_t space = H5Screate_simple(1, Hdf5Sizes{2}.data(), nullptr);
            H5Pset_virtual(creation, space, "other.h5", "w", space);
            declareDataset(file, "w", {2}, creation);
        });
        row("a plugin's filter", "number 32001", [](hid_t file) {
            const hid_t creation = chunksOf({2}, false);
            H5Pset_filter(creation, 32001, H5Z_FLAG_OPTIONAL, 0, nullptr);
            declareDataset(file, "w", {2}, creation);
        });
        row("opaque", "opaque",
            [](hid_t file) { declareDataset(file, "w", {2}, H5P_DEFAULT, H5Tcreate(H5T_OPAQUE, 2)); });
        row("never written", "does not store",
            [](hid_t file) { declareDataset(file, "w", {1 << 20, 1 << 20}); });
        row("chunks never written", "does not store",
            [](hid_t file) { declareDataset(file, "w", {1 << 20}, chunksOf({1}, true)); });
        row("too many chunks", "4,000,000 chunks",
            [](hid_t file) { declareDataset(file, "w", {1 << 30}, chunksOf({1}, true)); });
        row("int8", "Keras has quantized",
            [](hid_t file) { writeDataset(file, "layers/dense/vars/0", {2, 2}, H5P_DEFAULT, H5T_STD_I8LE); });
        row("legacy scale", "Keras has quantized", [](hid_t file) {
            addLayerNames(file);
            writeDataset(file, "dense/kernel_scale:0", {2});
        });
    }

    void namesWhatItRefuses()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const QString message =
            test::refusal(Error::Kind::Input, [&] { readAllOfHdf5(bytes.toStdString()); });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "m.h5");
    }

    void namesShardedKerasWeights()
    {
        const test::Scratch folder;
        test::writeFile(folder / "m.weights.json",
                        "{\"weight_map\": {\"/layers/dense/vars\": [\"a\", \"b\"]}}");
        VERIFY_CONTAINS(
            test::refusal(Error::Kind::Input, [&] { Checkpoint::open(folder / "m.weights.json"); }),
            "sharded Keras");
    }
};

QUANTLOUPE_SUITE(Hdf5Test)
#include "hdf5_test.moc"
