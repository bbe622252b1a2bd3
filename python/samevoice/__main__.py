from samevoice.cli import main

raise SystemExit(main())
