// The HostCodec. What is left after the last whole vector goes to the scalar codec.

/// As encodeMagnitude().
HWY_INLINE Words encodeMagnitudes(const FloatSpec& spec, Floats sizes)
{
    const int shift = 23 - spec.mantissaBits;
    const Floats minNormal = splat(spec.minNormal());
    const Words octave = asWords(hn::Max(octaveOf(sizes), minNormal));
    const Words rounder = hn::Add(octave, splatBits(static_cast<std::uint32_t>(shift) << 23));
    const Words steps = hn::Sub(asWords(hn::Add(sizes, asFloats(rounder))), rounder);
    return hn::Add(steps, hn::ShiftRightSame(hn::Sub(octave, asWords(minNormal)), shift));
}

template <DType Type>
HWY_INLINE Words encodeHalves(Floats values)
{
    const auto isNotNumber = hn::RebindMask(du, hn::IsNaN(values));
    const Words upper = hn::ShiftRight<16>(asWords(values));
    if constexpr (Type == DType::BF16) {
        const Words bias = hn::Add(splatBits(0x7FFF), hn::And(upper, splatBits(1)));
        const Words codes = hn::ShiftRight<16>(hn::Add(asWords(values), bias));
        return hn::IfThenElse(isNotNumber, splatBits(bf16QuietNan), codes);
    } else {
        const Words sizes = encodeMagnitudes(f16Spec(), hn::Min(hn::Abs(values), splat(65536)));
        return hn::IfThenElse(isNotNumber, splatBits(f16QuietNan),
                              hn::OrAnd(sizes, upper, splatBits(0x8000)));
    }
}

void widen(DType from, const std::byte* in, std::size_t count, float* out)
{
    const auto whole = static_cast<std::int64_t>(count - (count % lanes));
    std::int64_t done = 0;
    if (from == DType::BF16) {
        for (; done < whole; done += lanes)
            hn::StoreU(loadValues<DType::BF16>(in, done), df, out + done);
    } else if (from == DType::F16) {
        for (; done < whole; done += lanes) {
            const Floats values = loadValues<DType::F16>(in, done);
            hn::StoreU(hn::IfThenElse(hn::IsNaN(values), asFloats(splatBits(f32QuietNan)), values), df,
                       out + done);
        }
    } else if (const std::optional<FloatSpec> fp8 = fp8Spec(from)) {
        const FloatSpec spec = *fp8;
        for (; done < whole; done += lanes)
            hn::StoreU(decodeFloats(spec, hn::PromoteTo(du, loadBytes(d8, in + done))), df, out + done);
    }
    widenScalar(from, in + byteCount(from, done), count - done, out + done);
}

void narrow(const float* in, std::size_t count, DType to, std::byte* out)
{
    const auto whole = static_cast<std::int64_t>(count - (count % lanes));
    std::int64_t done = 0;
    for (; to == DType::BF16 && done < whole; done += lanes)
        storeBytes(hn::TruncateTo(d16, encodeHalves<DType::BF16>(hn::LoadU(df, in + done))), d16,
                   out + (2 * done));
    for (; to == DType::F16 && done < whole; done += lanes)
        storeBytes(hn::TruncateTo(d16, encodeHalves<DType::F16>(hn::LoadU(df, in + done))), d16,
                   out + (2 * done));
    narrowScalar(in + done, count - done, to, out + byteCount(to, done));
}

void scaleRuns(float* values, std::size_t count, const float* scales, std::size_t run, std::size_t skipped)
{
    scales += skipped / run;
    std::size_t i = 0;
    for (std::size_t runEnd = run - (skipped % run); i < count; runEnd += run) {
        const std::size_t end = std::min(runEnd, count);
        const float scale = *scales++;
        for (; i + lanes <= end; i += lanes)
            hn::StoreU(hn::Mul(hn::LoadU(df, values + i), splat(scale)), df, values + i);
        for (; i < end; ++i)
            values[i] *= scale;
    }
}
