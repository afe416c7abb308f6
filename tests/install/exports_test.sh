#!/usr/bin/env bash
# exports_test.sh LIBRARY: the library exports every function of its installed headers, and nothing else.
set -euo pipefail
export LC_ALL=C

public_functions() {
    printf 'quantloupe::%s\n' \
        Fp8BlockDequant::{dequant,isBlockScale,isTensorScale} \
        Fp8Format::{decode,encode,fromJson,fromName,toJson} \
        Model::{analyze,calibrate,check,compare,dequantize,evaluate,find,open,plan,quantize,read,tensors,title} \
        ModelReport::open \
        QuantizationHardwareFeatures::{detectForDevice,optimalBlockSize,performanceRanking,supportsDtypeEfficiently} \
        dtypeBits dtypeFromName dtypeName gpu::addCudaDevices 'operator<<' | sort
}

# Each line is a type letter and a name without its parameters.
symbols=$(nm -D --defined-only --demangle "$1" | cut -d' ' -f2- | sed -E 's/(\[abi:\w+\])?\(.*//' | sort -u)
diff <(public_functions) <(sed -n 's/^T //p' <<<"$symbols")

# A caller needs these to catch the two exceptions.
grep -q 'typeinfo for quantloupe::Error$' <<<"$symbols"
grep -q 'typeinfo for quantloupe::Cancelled$' <<<"$symbols"
# An unoptimised build also holds the inline members of the public classes.
allowed='^T |^. (typeinfo|typeinfo name|vtable) for quantloupe::(Error|Cancelled)$'
allowed+='|^W quantloupe::(Fp8Format|Model|QuantizationHardwareFeatures)::[a-z][A-Za-z=]*$'
allowed+='|^. quantloupe::Fp8BlockDequant::blockSize$'
if grep -vE "$allowed" <<<"$symbols"; then
    echo "FAIL: the symbols above are not public." >&2
    exit 1
fi
