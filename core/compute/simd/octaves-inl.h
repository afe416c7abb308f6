// The error histogram, with no store to a bin: a positional population count.
//
// Each error becomes a word with one bit set, the bit of its octave. The words are summed, all 32 bit
// positions at once, by carry-save adders into planes: plane p holds bit p of every count. That costs one
// adder for a vector of errors, however many bins there are.

class OctaveCounter {
public:
    static constexpr int treeLevels = 7;
    static constexpr std::int64_t batch = lanes << treeLevels;

    HWY_INLINE OctaveCounter()
    {
        for (Words& plane : m_planes)
            plane = hn::Zero(du);
    }

    /// Counts `batch` errors, of either sign. The largest magnitude among them is in a lane of `largest`.
    HWY_NOINLINE void add(const float* errors, Floats largest)
    {
        if (!hn::AllTrue(df, hn::Le(largest, splat(m_largest))))
            makeRoomFor(hn::GetLane(hn::MaxOfLanes(df, largest)));

        // A copy, which can stay in registers. std::copy_n would move it through memory in halves.
        std::array<Words, treeLevels> low; // NOLINT(*-member-init)
        for (int level = 0; level < treeLevels; ++level)
            low[level] = hn::Or(m_planes[level], hn::Zero(du));
        Words carry = addTree<treeLevels>(errors, splat(powerOfTwo(topBit - m_top)), low);
        for (int level = 0; level < treeLevels; ++level)
            m_planes[level] = hn::Or(low[level], hn::Zero(du));

        const int used = treeLevels + static_cast<int>(std::bit_width(++m_batches));
        for (int level = treeLevels; level < used; ++level) {
            const Words next = hn::And(m_planes[level], carry);
            m_planes[level] = hn::Xor(m_planes[level], carry);
            carry = next;
        }
    }

    float largest() const { return m_largest; }

    HWY_INLINE OctaveCounts counts() const
    {
        const int used = treeLevels + static_cast<int>(std::bit_width(m_batches));
        OctaveCounts result;
        for (int bit = topBit; bit >= 0; --bit) {
            Words sums = hn::Zero(du);
            for (int level = used - 1; level >= 0; --level)
                sums = hn::OrAnd(hn::Add(sums, sums), hn::ShiftRightSame(m_planes[level], bit), splatBits(1));
            result.add(m_top - topBit + bit, hn::GetLane(hn::SumOfLanes(du, sums)));
        }
        return result;
    }

private:
    static constexpr int topBit = OctaveCounts::octaves - 1;

    HWY_INLINE void makeRoomFor(float largest)
    {
        m_largest = largest;
        const int top = static_cast<int>(bitsOf(largest) >> 23) - 127;
        if (top <= m_top)
            return;
        for (Words& plane : m_planes)
            plane =
                hn::ShiftRightSame(hn::And(plane, splatBits((2U << topBit) - 1)), std::min(top - m_top, 31));
        m_top = top;
    }

    /// Adds the bits of `a` and `b` to those of `plane`, and returns the carries.
    static HWY_INLINE Words addBits(Words a, Words b, Words& plane)
    {
        const Words before = plane;
#if HWY_TARGET == HWY_AVX3
        // The truth tables of parity and of majority. GCC spends four operations on the code below.
        plane = Words{_mm512_ternarylogic_epi32(a.raw, b.raw, before.raw, 0x96)};
        return Words{_mm512_ternarylogic_epi32(a.raw, b.raw, before.raw, 0xE8)};
#else
        const Words differ = hn::Xor(a, b);
        plane = hn::Xor(differ, before);
        return hn::Or(hn::And(a, b), hn::And(differ, before));
#endif
    }

    /// Adds 2^Level vectors into the planes below `Level`, and returns the carry out of them.
    template <int Level>
    static HWY_INLINE Words addTree(const float* errors, Floats toBit, std::array<Words, treeLevels>& planes)
    {
        if constexpr (Level == 0) {
            // Added to 2^23, a power of two up to that sets one of the low 24 bits, and one below 1 sets
            // none. The higher bits are counted too, and ignored.
            return asWords(hn::MulAdd(octaveOf(hn::Load(df, errors)), toBit, splat(0x1p23F)));
        } else {
            const Words a = addTree<Level - 1>(errors, toBit, planes);
            const Words b = addTree<Level - 1>(errors + (lanes << (Level - 1)), toBit, planes);
            return addBits(a, b, planes[Level - 1]);
        }
    }

    std::array<Words, std::bit_width(std::uint64_t{maxPanelElements})> m_planes;
    std::uint32_t m_batches = 0;
    float m_largest = 0;
    int m_top = -64; ///< Below the largest error of any panel whose sums are kept.
};
