#include "core/containers/pickle.h"

#include "core/base/parse_integer.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"

#include <bit>
#include <cstring>

namespace quantloupe {
namespace {

/// As Python's pickletools names them.
enum class PickleOp : std::uint8_t {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    BinBytes = 'B',
    ShortBinBytes = 'C',
    BinFloat = 'G',
    Int = 'I',
    BinInt = 'J',
    BinInt1 = 'K',
    BinInt2 = 'M',
    None = 'N',
    BinPersId = 'Q',
    Reduce = 'R',
    BinString = 'T',
    ShortBinString = 'U',
    BinUnicode = 'X',
    EmptyList = ']',
    Append = 'a',
    Build = 'b',
    Global = 'c',
    Appends = 'e',
    BinGet = 'h',
    LongBinGet = 'j',
    Obj = 'o',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Proto = 0x80,
    NewObj = 0x81,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8A,
    Long4 = 0x8B,
    ShortBinUnicode = 0x8C,
    BinUnicode8 = 0x8D,
    BinBytes8 = 0x8E,
    EmptySet = 0x8F,
    AddItems = 0x90,
    FrozenSet = 0x91,
    NewObjEx = 0x92,
    StackGlobal = 0x93,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
};

} // namespace

/// Buffered, since nothing says beforehand where a pickle ends.
class PickleInput {
public:
    PickleInput(const ByteSource& source, std::uint64_t start) : m_source(source), m_start(start), m_at(start)
    {
    }

    std::uint64_t position() const { return m_at; }

    Error damage(std::string_view cause) const
    {
        return inputError("{} is damaged: its pickle {}, at byte {}.", m_source.name(), cause,
                          countText(m_at - m_start));
    }

    ReadObstacle pastLimit(const std::string& limit) const
    {
        return readObstacle("{} has a pickle past the limit of {}.", m_source.name(), limit);
    }

    void skip(std::uint64_t count)
    {
        if (count > m_source.size() - m_at)
            throw inputError("{} is truncated or damaged: its pickle ends too soon.", m_source.name());
        if (count > maxPickleBytes - (m_at - m_start))
            throw pastLimit(bytesText(maxPickleBytes));
        m_at += count;
    }

    /// At most maxPickleStringBytes, which are valid until the next call.
    std::string_view take(std::uint64_t count)
    {
        const std::uint64_t from = m_at;
        skip(count);
        if (m_at > m_bufferStart + m_buffer.size()) {
            m_buffer = m_source.readText(from, std::min(4 * maxPickleStringBytes, m_source.size() - from));
            m_bufferStart = from;
        }
        return std::string_view(m_buffer).substr(from - m_bufferStart, count);
    }

    std::uint64_t number(std::uint64_t bytes)
    {
        std::uint64_t value = 0;
        std::memcpy(&value, take(bytes).data(), bytes);
        return value;
    }

    std::string line()
    {
        std::string text;
        for (char letter = take(1)[0]; letter != '\n'; letter = take(1)[0]) {
            if (text.size() == maxPickleStringBytes)
                throw damage("has a name that does not end");
            text += letter;
        }
        return text;
    }

private:
    const ByteSource& m_source;
    std::uint64_t m_start;
    std::uint64_t m_at;
    std::string m_buffer;
    std::uint64_t m_bufferStart = 0;
};

/// Python's stack machine, where a call only makes a note of itself.
class Pickle::Reader {
public:
    Reader(Pickle& pickle, const ByteSource& source, std::uint64_t offset)
        : m_pickle(pickle), m_input(source, offset)
    {
    }

    void run()
    {
        for (;;) {
            if (++m_opcodes > maxPickleOpcodes)
                throw m_input.pastLimit(countText(maxPickleOpcodes, "opcode"));
            const auto op = static_cast<PickleOp>(m_input.number(1));
            if (op == PickleOp::Stop)
                break;
            if (const std::optional<Value> value = produce(op))
                m_stack.push_back(*value);
            else
                perform(op);
        }
        m_pickle.m_root = pop();
        m_pickle.m_end = m_input.position();
    }

private:
    using Op = PickleOp;

    /// For the opcodes that push one value.
    std::optional<Value> produce(Op op)
    {
        switch (op) {
        case Op::None:
            return Value{};
        case Op::NewTrue:
        case Op::NewFalse:
            return Value{Kind::Bool, 0, op == Op::NewTrue ? 1 : 0};
        case Op::BinInt1:
        case Op::BinInt2:
            return Value{Kind::Integer, 0,
                         static_cast<std::int64_t>(m_input.number(op == Op::BinInt1 ? 1 : 2))};
        case Op::BinInt:
            return signedInteger(4);
        case Op::Long1:
            return signedInteger(m_input.number(1));
        case Op::Long4:
            return signedInteger(m_input.number(4));
        case Op::Int:
            return decimalInteger();
        case Op::BinFloat:
            return Value{Kind::Float, 0, static_cast<std::int64_t>(__builtin_bswap64(m_input.number(8)))};
        case Op::ShortBinString:
        case Op::ShortBinUnicode:
            return string(m_input.number(1));
        case Op::BinString:
        case Op::BinUnicode:
            return string(m_input.number(4));
        case Op::BinUnicode8:
            return string(m_input.number(8));
        case Op::ShortBinBytes:
            return opaque(m_input.number(1));
        case Op::BinBytes:
            return opaque(m_input.number(4));
        case Op::BinBytes8:
        case Op::ByteArray8:
            return opaque(m_input.number(8));
        case Op::EmptyTuple:
        case Op::EmptyList:
        case Op::EmptySet:
            return sequenceOf(0);
        case Op::Tuple1:
        case Op::Tuple2:
        case Op::Tuple3:
            return sequenceOf(static_cast<int>(op) - static_cast<int>(Op::Tuple1) + 1);
        case Op::Tuple:
        case Op::FrozenSet:
            return sequenceOf(popMark());
        case Op::EmptyDict:
            return create(Kind::Dict);
        case Op::Global: {
            const std::string module = m_input.line();
            return keep(Kind::Global, module + '.' + m_input.line());
        }
        case Op::StackGlobal: {
            const std::string_view name = m_pickle.text(pop());
            return keep(Kind::Global, fmt::format("{}.{}", m_pickle.text(pop()), name));
        }
        case Op::NewObjEx:
            pop();
            return call(pop());
        case Op::Reduce:
        case Op::NewObj:
            return call(pop());
        case Op::Obj:
            return call(sequenceOf(popMark() - 1));
        case Op::BinPersId:
            m_pickle.m_persistentIds.push_back(top());
            return create(Kind::Persistent, {}, pop());
        case Op::BinGet:
            return recall(m_input.number(1));
        case Op::LongBinGet:
            return recall(m_input.number(4));
        default:
            return std::nullopt;
        }
    }

    void perform(Op op)
    {
        switch (op) {
        case Op::Proto:
            if (const std::uint64_t protocol = m_input.number(1); protocol > 5)
                throw m_input.damage(fmt::format("has the unknown protocol {}", protocol));
            return;
        case Op::Frame:
            return m_input.skip(8);
        case Op::Mark:
            return m_marks.push_back(m_stack.size());
        case Op::Pop:
            pop();
            return;
        case Op::PopMark: {
            const std::size_t count = popMark();
            return m_stack.resize(m_stack.size() - count);
        }
        case Op::BinPut:
            return memoize(m_input.number(1));
        case Op::LongBinPut:
            return memoize(m_input.number(4));
        case Op::Memoize:
            return memoize(m_memo.size());
        case Op::Append:
            return addItems(1, false);
        case Op::Appends:
        case Op::AddItems:
            return addItems(popMark(), false);
        case Op::SetItem:
            return addItems(2, true);
        case Op::SetItems:
            return addItems(popMark(), true);
        case Op::Build: {
            const Value state = pop();
            if (top().isObject())
                m_pickle.m_objects[top().bits].state = state;
            return;
        }
        default:
            throw m_input.damage(fmt::format("has the opcode 0x{:02X}, which protocols 2 to 5 do not write",
                                             static_cast<int>(op)));
        }
    }

    void requireValues(std::size_t count) const
    {
        if (count > m_stack.size() - (m_marks.empty() ? 0 : m_marks.back()))
            throw m_input.damage("takes a value that is not there");
    }

    Value top() const
    {
        requireValues(1);
        return m_stack.back();
    }

    Value pop()
    {
        const Value value = top();
        m_stack.pop_back();
        return value;
    }

    /// Gives the number of values since the mark.
    std::size_t popMark()
    {
        if (m_marks.empty())
            throw m_input.damage("closes a group that is not open");
        const std::size_t count = m_stack.size() - m_marks.back();
        m_marks.pop_back();
        return count;
    }

    void moveValues(std::size_t count, std::vector<Value>& items)
    {
        requireValues(count);
        items.insert(items.end(), m_stack.end() - static_cast<std::ptrdiff_t>(count), m_stack.end());
        m_stack.resize(m_stack.size() - count);
    }

    Value create(Kind kind, Value callee = {}, Value arguments = {})
    {
        if (m_pickle.m_objects.size() == maxPickleObjects)
            throw m_input.pastLimit(countText(maxPickleObjects, "object"));
        m_pickle.m_objects.push_back({callee, arguments, {}, {}, kind == Kind::Dict});
        return {kind, 0, std::ssize(m_pickle.m_objects) - 1};
    }

    Value call(Value arguments) { return create(Kind::Call, pop(), arguments); }

    Value sequenceOf(std::size_t count)
    {
        const Value sequence = create(Kind::Sequence);
        moveValues(count, m_pickle.m_objects.back().items);
        return sequence;
    }

    void addItems(std::size_t count, bool arePairs)
    {
        requireValues(count + 1);
        const Value target = m_stack[m_stack.size() - count - 1];
        const Object& known = m_pickle.object(target);
        const bool fits = target.kind == Kind::Call ? known.items.empty() || known.isMap == arePairs
                                                    : target.kind == (arePairs ? Kind::Dict : Kind::Sequence);
        if (!fits || (arePairs && count % 2 != 0))
            throw m_input.damage("adds items to something that cannot hold them");
        Object& object = m_pickle.m_objects[target.bits];
        object.isMap = arePairs;
        moveValues(count, object.items);
    }

    void memoize(std::uint64_t index)
    {
        // Savers number entries as they go, so the memo is never longer than the pickle.
        if (index > m_opcodes + UINT8_MAX)
            throw m_input.damage(fmt::format("has the impossible memo entry {}", index));
        m_memo.resize(std::max<std::size_t>(m_memo.size(), index + 1), unset);
        m_memo[index] = top();
    }

    Value recall(std::uint64_t index) const
    {
        if (index >= m_memo.size() || (m_memo[index].kind == unset.kind && m_memo[index].bits == unset.bits))
            throw m_input.damage(fmt::format("refers to memo entry {}, which is not there", index));
        return m_memo[index];
    }

    Value opaque(std::uint64_t length)
    {
        m_input.skip(length);
        return {Kind::Opaque};
    }

    Value keep(Kind kind, std::string_view text)
    {
        if (text.size() > maxPickleTextBytes - m_pickle.m_texts.size())
            throw m_input.pastLimit(bytesText(maxPickleTextBytes) + " of names");
        const Value value{kind, static_cast<std::uint32_t>(text.size()), std::ssize(m_pickle.m_texts)};
        m_pickle.m_texts += text;
        return value;
    }

    Value string(std::uint64_t length)
    {
        return length > maxPickleStringBytes ? opaque(length) : keep(Kind::Text, m_input.take(length));
    }

    Value signedInteger(std::uint64_t bytes)
    {
        if (bytes > 8)
            return opaque(bytes);
        if (bytes == 0)
            return {Kind::Integer};
        const std::uint64_t spare = 64 - (8 * bytes);
        return {Kind::Integer, 0, static_cast<std::int64_t>(m_input.number(bytes) << spare) >> spare};
    }

    /// Python 2 writes integers past 32 bits so.
    Value decimalInteger()
    {
        const std::string digits = m_input.line();
        const auto number = parseInteger<std::int64_t>(digits);
        if (!number || digits.size() > 20)
            throw m_input.damage("has an integer that is none");
        return {Kind::Integer, 0, *number};
    }

    static constexpr Value unset{Kind::None, 0, 1};

    Pickle& m_pickle;
    PickleInput m_input;
    std::deque<Value> m_stack;
    std::deque<Value> m_memo;
    std::vector<std::size_t> m_marks;
    std::uint64_t m_opcodes = 0;
};

Pickle::Pickle(const ByteSource& source, std::uint64_t offset)
{
    Reader(*this, source, offset).run();
}

const Pickle::Object& Pickle::object(Value value) const
{
    static const Object empty;
    return value.isObject() ? m_objects[value.bits] : empty;
}

std::span<const Pickle::Value> Pickle::sequence(Value value) const
{
    return object(value.kind == Kind::Sequence ? value : Value{}).items;
}

std::string_view Pickle::characters(Value value) const
{
    return std::string_view(m_texts).substr(value.bits, value.length);
}

std::string_view Pickle::text(Value value) const
{
    return value.kind == Kind::Text ? characters(value) : std::string_view();
}

std::string_view Pickle::global(Value value) const
{
    return value.kind == Kind::Global ? characters(value) : std::string_view();
}

std::optional<std::string> Pickle::scalarText(Value value) const
{
    switch (value.kind) {
    case Kind::None:
        return "None";
    case Kind::Bool:
        return value.bits != 0 ? "True" : "False";
    case Kind::Integer:
        return std::to_string(value.bits);
    case Kind::Float:
        return fmt::format("{}", std::bit_cast<double>(value.bits));
    case Kind::Text:
        return std::string(characters(value));
    default:
        return std::nullopt;
    }
}

} // namespace quantloupe
