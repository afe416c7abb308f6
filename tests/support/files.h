#pragma once

#include "core/base/shape.h"
#include "core/platform/file_system.h"

#include <quantloupe/dtype.h>
#include <quantloupe/error.h>

#include <QTemporaryDir>

#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#ifdef _WIN32
/// What only tests need of `fs`.
namespace quantloupe::fs {
using std::filesystem::copy;
using std::filesystem::copy_options;
using std::filesystem::file_size;
using std::filesystem::last_write_time;
using std::filesystem::perm_options;
using std::filesystem::permissions;
using std::filesystem::resize_file;
} // namespace quantloupe::fs
#endif

namespace quantloupe::test {

/// A tensor as a safetensors file holds it.
struct RawTensor {
    std::string name;
    std::string dtype;
    Shape shape;
    std::string bytes;

    template <typename T>
    std::vector<T> as() const
    {
        std::vector<T> values(bytes.size() / sizeof(T));
        if (!values.empty())
            std::memcpy(values.data(), bytes.data(), bytes.size());
        return values;
    }
};

template <typename T>
std::string bytesOf(const std::vector<T>& values)
{
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// `values` rounded to `dtype`: F32, BF16 or F16.
RawTensor floatTensor(std::string name, Shape shape, const std::vector<float>& values,
                      DType dtype = DType::F32);

/// Seeded draws from N(0, deviation²).
std::vector<float> gaussian(std::int64_t count, unsigned seed, float deviation = 1);

/// Equal, or both NaN.
inline bool sameValue(float a, float b)
{
    return a == b || (std::isnan(a) && std::isnan(b));
}

/// Creates the folders above `path` too.
void writeFile(const fs::path& path, const std::string& bytes);
std::string readFile(const fs::path& path);

/// False where no link can be made, as in a build for Windows.
bool canMakeLinks();
void makeLink(const fs::path& target, const fs::path& link);

/// A writer and a reader that share no code with the product's.
std::string safetensorsBytes(const std::vector<RawTensor>& tensors);
std::string safetensorsBytes(const std::string& header, const std::string& data);
std::map<std::string, RawTensor> readSafetensors(const fs::path& path);

/// The folder of a reference checkpoint, or an empty path where the fixtures are absent.
fs::path fixture(const std::string& name);

/// A folder that is removed with this object.
class Scratch {
public:
    fs::path path() const { return m_folder.path().toStdString(); }
    fs::path operator/(const std::string& name) const { return path() / name; }

private:
    QTemporaryDir m_folder;
};

/// The message of the Error of `kind` that `action` throws; otherwise a text that says what it did.
template <typename Action>
QString refusal(Error::Kind kind, const Action& action)
{
    try {
        action();
    } catch (const Error& error) {
        return error.kind() == kind ? QString(error.what()) : QString("(another kind of error)");
    }
    return "(no error)";
}

} // namespace quantloupe::test

#define VERIFY_CONTAINS(text, part)                                                                          \
    do {                                                                                                     \
        const QString& actualText(text);                                                                     \
        QVERIFY2(actualText.contains(part), qPrintable(actualText));                                         \
    } while (false)
