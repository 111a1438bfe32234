from winnow._command import main

main()
