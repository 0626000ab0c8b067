# Sourced by postBuild and start. numba reuses a cached kernel only if NUMBA_CPU_NAME and
# NUMBA_CPU_FEATURES are what they were at compilation, and Binder builds and runs on different hosts.

# Export the target x86-64-v3 (AVX2 and FMA) if the cpuinfo file $1 lists all its flags, or generic.
select_cpu() {
    export NUMBA_CPU_NAME=generic
    export NUMBA_CPU_FEATURES=
    for flag in cx16 lahf_lm popcnt pni ssse3 sse4_1 sse4_2 \
        abm avx avx2 bmi1 bmi2 f16c fma movbe xsave; do
        grep -qsE "^flags.* $flag( |\$)" "$1" || return 0
    done
    NUMBA_CPU_NAME=x86-64-v3
    NUMBA_CPU_FEATURES=+avx2,+fma  # the name implies the rest; if unset, numba adds the host's
}
