# Puts on the path a Rust from conda-forge that has the standard library for Windows and macOS, and its sources.
toolchain="$PWD/target/cross-rust"
if [ ! -x "$toolchain/bin/cargo" ]; then
    micromamba create --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge \
        {rust,rust-src,rust-std-x86_64-pc-windows-msvc,rust-std-aarch64-apple-darwin}=1.96
fi
export PATH="$toolchain/bin:$PATH" CARGO_TARGET_DIR="$PWD/target/cross"
