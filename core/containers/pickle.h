#pragma once

#include "core/base/byte_source.h"

#include <deque>
#include <optional>
#include <string_view>

namespace quantloupe {

inline constexpr std::uint64_t maxPickleBytes = std::uint64_t{256} << 20;
/// A tensor takes about 33 opcodes and 7 objects.
inline constexpr std::uint64_t maxPickleOpcodes = 20'000'000;
inline constexpr std::uint64_t maxPickleObjects = 5'000'000;
/// Longer strings are data, not names, and are passed over.
inline constexpr std::uint64_t maxPickleStringBytes = 4096;
inline constexpr std::uint64_t maxPickleTextBytes = std::uint64_t{128} << 20;

/// What a Python pickle says, with nothing looked up and nothing called. Objects refer to each other
/// by number, so they may be shared and may form cycles.
class Pickle {
public:
    enum class Kind : std::uint8_t {
        None,
        Bool,
        Integer,
        Float,
        Text,
        Global, ///< The name of a class or function.
        Opaque, ///< Bytes, long strings and integers past 64 bits.
        // The rest have an Object.
        Sequence, ///< A tuple, list or set.
        Dict,
        Call,       ///< What calling a global would give.
        Persistent, ///< A reference to something outside the pickle.
    };

    struct Value {
        Kind kind = Kind::None;
        std::uint32_t length = 0;
        /// A number's bits, or the place of a text or object.
        std::int64_t bits = 0;

        bool isObject() const { return kind >= Kind::Sequence; }
    };

    struct Object {
        Value callee;
        Value arguments; ///< Of a call; the id of a persistent reference.
        Value state;
        /// Keys and values by turns, where `isMap`.
        std::vector<Value> items;
        bool isMap = false;
    };

    /// Reads the pickle, of protocol 2 to 5, that starts at `offset`. Throws Error.
    Pickle(const ByteSource& source, std::uint64_t offset);

    Value root() const { return m_root; }
    /// The offset that follows it.
    std::uint64_t end() const { return m_end; }
    std::size_t objectCount() const { return m_objects.size(); }
    const std::vector<Value>& persistentIds() const { return m_persistentIds; }

    /// Each of these is empty for a value of another kind.
    const Object& object(Value value) const;
    std::span<const Value> sequence(Value value) const;
    std::string_view text(Value value) const;
    /// "torch.FloatStorage"
    std::string_view global(Value value) const;
    /// A number, string, truth value or None, as a name shows it.
    std::optional<std::string> scalarText(Value value) const;

private:
    class Reader;

    std::string_view characters(Value value) const;

    std::deque<Object> m_objects;
    std::string m_texts;
    std::vector<Value> m_persistentIds;
    Value m_root;
    std::uint64_t m_end = 0;
};

} // namespace quantloupe
