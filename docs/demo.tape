# Makes demo.gif. From the top of the checkout: vhs docs/demo.tape
Output demo.gif

Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 16
Set Width 960
Set Height 600
Set Padding 12
Set Framerate 10

Hide
Type "cargo build --release && export PATH=$PWD/target/release:$PATH && clear && echo built"
Enter
Wait+Screen@600s /(?m)^built/
Type "clear"
Enter
Show

Type "loopdbg family"
Enter
Sleep 2s
Type@1s "ssssssss"
Type@1.5s "tts"
Type@600ms "SSSS"
Sleep 1s
Type@2s "esw"
Hide
Type "q"
Sleep 300ms
Type "clear"
Enter
Show

Type "loopdbg deadlock"
Enter
Sleep 1.5s
Type "d"
Sleep 4s
Hide
Type "q"
Sleep 300ms
Type "clear"
Enter
Show

Type "loopdbg scenarios/python/two_locks.py"
Enter
Sleep 1.5s
Type@800ms "sss"
Type "d"
Sleep 7s
