import sys

from pixrelay.main import main

sys.exit(main())
