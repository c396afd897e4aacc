//! The `loopdbg` binary.

fn main() {
    loopdbg::main(loopdbg::unstable::scenarios())
}
